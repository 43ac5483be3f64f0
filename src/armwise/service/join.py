"""Join rewards to decisions, under a bandit's lock. A call is taken whole or not at all."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from armwise.engine.batches import check_rewards
from armwise.policies import as_policy
from armwise.service.book import NAMED, Book
from armwise.service.database import insert_rows, run_for_each
from armwise.service.errors import in_batch
from armwise.service.log import decode_lesson
from armwise.service.messages import MAX_REWARDS, Outcome, Reward
from armwise.service.schema import event_key, held_rewards, rewards

_LESSONS = f"SELECT event_id, key, lesson FROM armwise_events {NAMED}"
_HELD = f"SELECT event_id, turn, reward FROM armwise_held_rewards {NAMED} ORDER BY turn"
_EARNED = "SELECT * FROM armwise_rewards WHERE event IN (...)"


class Credit(msgspec.Struct, gc=False):
    """A reward with its ids as text. This is how one that came before its decision is held."""

    event_id: str
    amount: float
    action: str | None
    reward_id: str | None

    @classmethod
    def of(cls, reward: Reward) -> "Credit":
        action, reward_id = (None if one is None else str(one) for one in (reward.action, reward.reward_id))
        return cls(str(reward.event_id), float(reward.reward), action, reward_id)


_decode_credit = msgspec.msgpack.Decoder(Credit).decode


class _Earned(NamedTuple):
    """A row of the rewards table."""

    event: int
    turn: int
    time: float
    slot: int
    amount: float
    reward_id: str | None
    late: bool


def take_rewards(book: Book, calls: Sequence[list[Credit]]) -> list[list[Outcome] | ValueError]:
    join = _Join(book, [credit.event_id for call in calls for credit in call])
    outcomes = [join.take(call, needs_ids=book.settings.aggregation == "sum") for call in calls]
    join.store()
    return outcomes


def release_held(book: Book, event_ids: list[str]) -> None:
    """Join the rewards that came before their decisions. One that fits no shown action stays counted as unknown."""
    held = [_decode_credit(credit) for _, _, credit in book.look_up(_HELD, event_ids)]
    if held:
        ids = [credit.event_id for credit in held]
        join = _Join(book, ids)
        book.unknown -= sum(isinstance(join.take([credit], needs_ids=False), list) for credit in held)
        join.store()
        book.look_up(f"DELETE FROM armwise_held_rewards {NAMED}", ids)


@functools.lru_cache(256)
def is_clicks_only(policy: str) -> bool:
    return as_policy(policy).clicks_only


class _Join:
    """Some events' stored rewards, and the new ones that are added to them."""

    def __init__(self, book: Book, event_ids: list[str]) -> None:
        self.book, self.settings, ids = book, book.settings, list(set(event_ids))
        self.events = {
            event_id: (key, decode_lesson(lesson).decision.actions)
            for event_id, key, lesson in book.look_up(_LESSONS, ids)
        }
        self.earned: dict[int, list[_Earned]] = defaultdict(list)
        for row in map(_Earned._make, run_for_each(book.connection, _EARNED, [key for key, _ in self.events.values()])):
            self.earned[row.event].append(row)
        self.held: dict[str, dict[int, Credit]] = defaultdict(dict)
        for event_id, turn, credit in book.look_up(_HELD, [one for one in ids if one not in self.events]):
            self.held[event_id][turn] = _decode_credit(credit)
        self.new_earned: list[_Earned] = []
        self.new_held: list[tuple[int, str, int, float, bytes]] = []

    def take(self, call: list[Credit], *, needs_ids: bool) -> list[Outcome] | ValueError:
        earned, held, has_amounts, outcomes = len(self.new_earned), len(self.new_held), self.book.has_amounts, []
        try:
            for credit in call:
                if needs_ids and credit.reward_id is None:
                    raise ValueError("this bandit sums rewards, so each needs a reward_id to tell it from a retry")
                outcomes.append(self._take_one(credit))
        except ValueError as error:
            while len(self.new_earned) > earned:
                self.earned[self.new_earned.pop().event].pop()
            while len(self.new_held) > held:
                self.held[self.new_held.pop()[1]].popitem()
            self.book.has_amounts = has_amounts
            return error if len(call) == 1 else ValueError(in_batch(len(outcomes), error))
        self.book.late += outcomes.count("late")
        self.book.duplicate += outcomes.count("duplicate")
        self.book.unknown += outcomes.count("held")
        return outcomes

    def store(self) -> None:
        insert_rows(self.book.connection, rewards, self.new_earned)
        insert_rows(self.book.connection, held_rewards, self.new_held)

    def _take_one(self, credit: Credit) -> Outcome:
        self._check(credit.amount)
        if credit.event_id not in self.events:
            return self._hold(credit)
        key, actions = self.events[credit.event_id]
        slot, earlier = _slot_of(credit, actions), self.earned[key]
        if self._repeats(credit, [one.reward_id for one in earlier if one.slot == slot], len(earlier)):
            return "duplicate"
        is_late = key <= event_key(self.book.id, self.book.closed)
        if not is_late:
            self._admit(self._total(key, slot) + credit.amount)
        earlier.append(_Earned(key, len(earlier), self.book.stamped, slot, credit.amount, credit.reward_id, is_late))
        self.new_earned.append(earlier[-1])
        return "late" if is_late else "accepted"

    def _hold(self, credit: Credit) -> Outcome:
        earlier = self.held[credit.event_id]
        alike = [one for one in earlier.values() if one.action == credit.action]
        if self._repeats(credit, [one.reward_id for one in alike], len(earlier)):
            return "duplicate"
        self._admit(sum(one.amount for one in alike) + credit.amount)
        turn = max(earlier, default=-1) + 1
        earlier[turn] = credit
        self.new_held.append((self.book.id, credit.event_id, turn, self.book.clock, msgspec.msgpack.encode(credit)))
        return "held"

    def _repeats(self, credit: Credit, earlier_ids: list[str | None], stored: int) -> bool:
        if credit.reward_id in earlier_ids or (earlier_ids and self.settings.aggregation == "earliest"):
            return True
        if stored >= MAX_REWARDS:
            raise ValueError(f"an event takes at most {MAX_REWARDS:,} rewards: add them up before you send them")
        return False

    def _total(self, key: int, slot: int) -> float:
        return sum(one.amount for one in self.earned[key] if one.slot == slot and not one.late)

    def _admit(self, total: float) -> None:
        """Check what an action will be taught. Once that is no click, policies that learn clicks only are barred."""
        self._check(total)
        self.book.has_amounts |= total not in (0, 1)

    def _check(self, amount: float) -> None:
        if amount not in (0, 1):
            check_rewards(np.array([amount]), is_clicks_only(self.settings.policy), self.settings.policy)


def _slot_of(credit: Credit, actions: list[str | int]) -> int:
    if credit.action is None:
        if len(actions) > 1:
            raise ValueError(f"the event {credit.event_id!r} showed a slate: say which action earned the reward")
        return 0
    shown = [str(action) for action in actions]
    if credit.action not in shown:
        raise ValueError(f"the event {credit.event_id!r} did not show {credit.action!r}; it showed {actions!r:.200}")
    return shown.index(credit.action)
