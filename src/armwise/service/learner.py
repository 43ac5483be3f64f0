"""A model at one position of its log. It reads no clock, so every replica's learner comes out the same."""

from collections.abc import Iterator

import msgspec

from armwise.bandit import Bandit
from armwise.service.designs import Design
from armwise.service.errors import report
from armwise.service.log import (
    Configured,
    Ended,
    Entry,
    ItemsRemoved,
    ItemsStored,
    UserForgotten,
    decode_lesson,
    rewards_by_slot,
)
from armwise.service.messages import Settings
from armwise.service.tally import Tally

_EVENTS_A_STEP = 32


class Progress(msgspec.Struct):
    """All of a learner but its model."""

    settings: Settings
    design: Design  # of the model; it lags the settings while a new policy is trained
    graph_version: int = 0
    position: int = 0
    closed: int = 0
    epoch: int = 0
    lineage: int = 0  # the epoch in which the model was started; an ensemble takes advice only from its own
    removed: dict[str, int] = {}  # items to forget once more, when this many events have ended
    tally: Tally = msgspec.field(default_factory=Tally)

    @property
    def wanted(self) -> Design:
        return Design.of(self.settings, self.graph_version)


class Learner:
    def __init__(self, bandit: Bandit, progress: Progress) -> None:
        self.bandit, self.progress = bandit, progress

    def apply(self, entries: list[Entry]) -> None:
        for entry in entries:
            for _ in self.steps(entry):
                pass

    def steps(self, entry: Entry) -> Iterator[None]:
        """Apply an entry, yielding wherever others may have a turn. What cannot be learned is counted and passed."""
        progress = self.progress
        match entry.change:
            case Ended(last=last, default_reward=default):
                for start in range(0, len(entry.events), _EVENTS_A_STEP):
                    self._learn(entry, start, default)
                    yield
                progress.closed = last
                self._remove([action for action, decisions in progress.removed.items() if decisions <= last])
            case Configured(settings, graph_version):
                progress.settings, progress.graph_version = settings, graph_version
            case ItemsStored(items):
                try:
                    self.bandit.set_items(items)
                except ValueError as error:
                    report("items were not stored", error)
                for action in items if progress.removed else ():
                    progress.removed.pop(str(action), None)
            case ItemsRemoved(ids, decisions):
                self._remove(ids)
                if decisions > progress.closed:
                    progress.removed |= dict.fromkeys(ids, decisions)
            case UserForgotten(key):
                self.bandit.forget_user_by_key(key)
                stored = self.bandit.catalog.items.listed
                self.bandit.engine.encoder.names.forget_values(spared=stored.keys[: stored.count])
        progress.position = entry.position

    def _remove(self, ids: list[str]) -> None:
        if ids:
            self.bandit.remove_items(ids)
        for action in ids:
            self.progress.tally.actions.pop(action, None)
            self.progress.removed.pop(action, None)

    def _learn(self, entry: Entry, start: int, default: float | None) -> None:
        tally, lineage, learn = self.progress.tally, self.progress.lineage, self.bandit.learn_packed
        learned = []
        for key, time, packed in entry.events[start : start + _EVENTS_A_STEP]:
            try:
                lesson, earned = decode_lesson(packed), entry.rewards.get(key)
                rewards = rewards_by_slot(earned, len(lesson.decision.actions), default)
                if rewards is None:
                    continue
                learn(lesson.decision, rewards, key if lesson.lineage == lineage else 0)
            except Exception as error:
                report("an event cannot be learned", error)
                tally.unlearnable += 1
                continue
            tally.defaulted += earned is None
            learned.append((lesson, time, rewards))
        tally.learned += len(learned)
        for lesson, time, rewards in learned:
            tally.add(lesson, time, rewards)
