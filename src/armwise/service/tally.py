"""Running sums over a bandit's ended events, from which its counts and the dashboard come."""

import msgspec

from armwise.service.log import HOLDOUT, Lesson

# Users are hashed into groups, and intervals come from how groups differ: one user's events are not independent.
GROUPS = 100
# Each is a sum of weights, and is followed by the weighted reward.
HELD_OUT, BESIDE_HOLDOUT, FIRST_SLOT, RANDOM, FIRST_LISTED, _COLUMNS = range(0, 12, 2)
_MOST_PERIODS = 120


class Tally(msgspec.Struct):
    learned: int = 0
    defaulted: int = 0
    unlearnable: int = 0
    groups: list[list[float]] = msgspec.field(default_factory=lambda: [[0.0] * _COLUMNS for _ in range(GROUPS)])
    actions: dict[str, list[float]] = {}  # shown and earned, outside the holdout
    period_seconds: int = 1
    periods: dict[int, list[float]] = {}  # events, reward and its square: of the policy, then of the holdout

    def add(self, lesson: Lesson, time: float, rewards: list[float]) -> None:
        sums, total = self.groups[lesson.group], sum(rewards)
        period = self.periods.get(int(time // self.period_seconds)) or self._open_period(time)
        at = 3 if lesson.lineage == HOLDOUT else 0
        period[at] += 1
        period[at + 1] += total
        period[at + 2] += total * total
        # Each side counts by the other's share, so that both weigh every period alike when the holdout changes.
        column, weight = (HELD_OUT, 1 - lesson.holdout) if at else (BESIDE_HOLDOUT, lesson.holdout)
        sums[column] += weight
        sums[column + 1] += weight * total
        if at:
            return
        first, weight = rewards[0], 1 / lesson.probability
        sums[FIRST_SLOT] += 1
        sums[FIRST_SLOT + 1] += first
        sums[RANDOM] += weight / lesson.candidates
        sums[RANDOM + 1] += weight / lesson.candidates * first
        if lesson.is_first_listed:
            sums[FIRST_LISTED] += weight
            sums[FIRST_LISTED + 1] += weight * first
        for slot, action in enumerate(lesson.decision.actions):
            shown = self.actions.setdefault(str(action), [0.0, 0.0])
            shown[0] += 1
            shown[1] += rewards[slot]

    def _open_period(self, time: float) -> list[float]:
        while len(self.periods) >= _MOST_PERIODS:
            merged: dict[int, list[float]] = {}
            for index, sums in self.periods.items():
                merged[index // 2] = [a + b for a, b in zip(sums, merged.get(index // 2, [0.0] * 6), strict=True)]
            self.periods, self.period_seconds = merged, 2 * self.period_seconds
        return self.periods.setdefault(int(time // self.period_seconds), [0.0] * 6)
