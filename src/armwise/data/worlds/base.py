"""What `simulate` asks of a world."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from armwise.data.graphs import Friends
from armwise.features.batch import WorldBatch

BATCH_SIZE = 8192
MAX_ROUNDS = 10**10


class World(ABC):
    name: str
    description: str
    rounds: int
    is_simulated: bool = False
    has_clicks: bool = True  # whether every reward is 0 or 1
    slot_weights: tuple[float, ...] = (1.0,)  # the chance that each slot is looked at
    delay: int = 0  # how many further decisions are made before a reward arrives
    friends: Friends | None = None

    @abstractmethod
    def batches(self, seed: int) -> Iterator[WorldBatch]:
        """`rounds` events in all, the same for the same seed."""

    def __repr__(self) -> str:
        return f"<World {self.name}: {self.rounds:,} rounds>"


class Recorded(World):
    """One seed's draws of a world, held in memory and played whatever seed is asked for."""

    def __init__(self, world: World, seed: int = 0) -> None:
        for name in World.__annotations__:
            setattr(self, name, getattr(world, name))
        self._batches = list(world.batches(seed))

    def batches(self, seed: int) -> Iterator[WorldBatch]:
        return iter(self._batches)


def batch_ranges(rounds: int, size: int = BATCH_SIZE) -> Iterator[tuple[int, int]]:
    return ((start, min(start + size, rounds)) for start in range(0, rounds, size))
