"""What the experiments share: the data, the seeds, and the policies under the paper's names."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from armwise.compiled.arrays import Floats2
from armwise.data.worlds.tagging import TaggingWorld
from armwise.evaluation.grid import Progress
from armwise.evaluation.simulation import simulate
from armwise.evaluation.world_comparison import Run
from armwise.papers.adalinucb.published import DELICIOUS, LASTFM, Published

ALPHA, RIDGE = 0.3, 0.3
BUCKET = 50
Feedback = Literal["bandit", "full"]
FEEDBACKS: tuple[Feedback, ...] = ("full", "bandit")


class Contender(NamedTuple):
    policy: str
    feedback: Feedback = "bandit"


def linucb(scope: str = "user", alpha: float = ALPHA, ridge: float = RIDGE) -> Contender:
    return Contender(f"linucb(alpha={alpha}, ridge={ridge}, scope={scope})")


def adalinucb(feedback: Feedback, window: int = 15, alpha: float = ALPHA, learning_rate: float = 0.03) -> Contender:
    text = f"adalinucb(alpha={alpha}, ridge={RIDGE}, window={window}, learning_rate={learning_rate})"
    return Contender(text, feedback)


def ada_label(feedback: Feedback) -> str:
    return f"AdaLinUCB, {feedback} feedback"


BASELINES = {
    "LinUCB": linucb(),
    "MLinUCB": linucb("cluster"),
    "UniformLinUCB": linucb("global"),
    "HybridLinUCB": Contender(f"hybrid_linucb(alpha={ALPHA}, ridge={RIDGE}, embedding=4)"),
    "CoLin": Contender(f"colin(alpha={ALPHA}, ridge={RIDGE}, clusters=50)"),
}


@dataclass(frozen=True)
class Study:
    world: TaggingWorld
    seeds: range
    workers: int | None = None
    is_quick: bool = False

    @property
    def published(self) -> Published:
        return LASTFM if self.world.name == "LastFM" else DELICIOUS

    def play(self, contender: Contender, *, keep_bandits: bool = False) -> list[Run]:
        """One policy at a time: under full feedback each bandit holds hundreds of megabytes."""
        (runs,) = simulate(
            self.world,
            contender.policy,
            runs=len(self.seeds),
            seed=self.seeds.start,
            workers=self.workers,
            bucket=BUCKET,
            feedback=contender.feedback,
            keep_bandits=keep_bandits,
        ).runs.values()
        return runs

    def play_all(self, contenders: dict[str, Contender], progress: Progress) -> dict[str, list[Run]]:
        runs = {}
        for label, contender in contenders.items():
            runs[label] = self.play(contender)
            progress(len(runs) / len(contenders))
        return runs


def hits_of(runs: list[Run]) -> Floats2:
    """By run, the cumulative reward of the top 1 to 10."""
    return np.array([run.hits for run in runs], float)


def mrr_of(runs: list[Run], visits: int) -> Floats2:
    """By run, the MRR of the top 1 to 10."""
    return np.array([run.mrr(visits) for run in runs])
