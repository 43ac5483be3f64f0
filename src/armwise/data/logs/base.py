"""What training and evaluation ask of a log, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from armwise.data.text_files import Progress
from armwise.features.batch import LogBatch


class Log(ABC):
    """It can be read again and again, from several threads at once, and pickled for a cluster."""

    name: str
    is_simulated: bool = False
    has_probabilities: bool
    has_growing_pools: bool = False  # it lists no candidates, so a pool is all the actions shown so far
    has_users: bool = False
    slots: int = 1
    has_pages: bool = False  # rows at different positions share an event's key
    has_shrinking_pools: bool = False  # on a page, a row's candidates lack what the rows above it showed
    events: int | None = None  # None until it is known
    reading: Sequence[tuple[str, str]] = ()  # each column, and how it was read
    notes: Sequence[str] = ()  # assumptions made and rows set aside, as sentences; complete after one pass
    cautions: Sequence[str] = ()  # those of the notes that tell of something left out
    progress: Progress = Progress([])
    categorical: Sequence[str] = ()  # features whose numbers were read as categories
    left_out: Sequence[str] | None = None  # of this table and the model's earlier ones; None if it is no table
    items: Mapping[Any, Any] = {}  # the features of `--items`, by id

    @abstractmethod
    def batches(self) -> Iterator[LogBatch]:
        """The events in time order. Each one's pool is its candidates, and holds the shown action."""
