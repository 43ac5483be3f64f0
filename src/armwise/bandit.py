"""`Bandit`: the one way in."""

import functools
import itertools
import math
import os
import secrets
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from armwise import training
from armwise.checks import whole_number
from armwise.compiled.arrays import Floats, Floats2
from armwise.compiled.kernel import unchecked
from armwise.contents import capture, policy_of, revive
from armwise.data.known_fields import Known
from armwise.decision import Decision, PackedDecision
from armwise.engine.batches import reward_error
from armwise.engine.catalog import Catalog, plain_id
from armwise.engine.core import Engine
from armwise.engine.notes import HEADER, PICK, RECORD, notes_size
from armwise.engine.offers import Offer
from armwise.engine.single import ALREADY_LEARNED, ONLY_ONES, SUSPECT_ONES, Lesson, choose_one, learn_one
from armwise.engine.slots import MAX_SLOTS, NO_SLOT
from armwise.ensembles.base import MEMBER, MEMBER_CHANCES
from armwise.features.batch import LogBatch
from armwise.features.encoder import LARGEST_NUMBER
from armwise.features.items import ActionId
from armwise.features.keys import key_of
from armwise.features.names import MAX_NAMES, roll_back
from armwise.features.wire import pack
from armwise.models.base import Setting
from armwise.policies import Policy, PolicyLike, as_policy
from armwise.storage import Contents, read_model, write_model

# Whatever needs Polars is imported where it is used: a program that only chooses and learns never loads it.
if TYPE_CHECKING:
    import polars as pl

    from armwise.data.logs.base import Log
    from armwise.explanation.result import Explanation

MAX_ROUNDS = 1_000
_TEXT = (str, bytes)


class Bandit:
    """Picks what to show and learns from the response. It is safe to share between threads.

    Args:
        policy: Policy text such as `"linucb(alpha=0.3)"`, or a policy object.
        seed: Makes decisions repeatable; drawn at random if not given.
        replica: Bandits with one seed and different replicas draw independently.
        categorical: Names of features whose numbers are categories, such as `["zip", "shop.id"]`.
        graph: Pairs of befriended users (a list, a data frame or a file), for policies that use them.
    """

    def __init__(
        self,
        policy: PolicyLike = "auto",
        *,
        seed: int | None = None,
        replica: int = 0,
        categorical: Iterable[str] = (),
        graph: Any = None,
    ) -> None:
        policy = as_policy(policy)
        if policy.needs_graph and graph is None:
            raise ValueError(f"{policy} needs to know who is friends with whom: pass graph=[(user, friend), ...]")
        seed = secrets.randbits(63) if seed is None else whole_number("seed", seed, 0)
        if graph is not None:
            from armwise.data.graphs import friend_keys

            graph = friend_keys(graph)
        replica = whole_number("replica", replica, 0)
        self._begin(Offer(Engine(policy, Setting(seed, graph), replica, categorical)), policy, seed, replica)

    def _begin(self, offer: Offer, policy: Policy, seed: int, replica: int) -> None:
        self.policy, self.seed, self.replica = policy, seed, replica
        self._lock, self._clicks_only = threading.Lock(), policy.clicks_only
        self._run_on(offer)
        # Ids come from the system, not the seed: two processes that load one file must not share them.
        self._identity = secrets.randbits(62) + 1
        self._numbers = itertools.count(self._identity)

    def _run_on(self, offer: Offer) -> None:
        self.engine, self._offer, self._lesson = offer.engine, offer, Lesson(offer.engine)
        # Fields of states are slower to read than plain attributes.
        self._plan, self._told = self.engine.plan, self.engine.told
        self._members, self._models = len(self._plan.floors), self._plan.models

    @property
    def catalog(self) -> Catalog:
        return self._offer.catalog

    @property
    def items(self) -> dict[ActionId, msgspec.Raw]:
        """The stored items by id, with their features packed; `set_items` takes them as they are."""
        with self._lock:
            return self.catalog.everything()

    @property
    def events(self) -> int:
        """How many shown actions have been learned."""
        return self.engine.ledger.events

    def choose(
        self,
        actions: Any = None,
        context: Any = None,
        *,
        user: ActionId | None = None,
        k: int = 1,
        exclude: Iterable[ActionId] | None = None,
    ) -> Decision:
        """Draw an action, or `k` of them without replacement (all, if there are fewer).

        `actions` is a list of ids, a mapping of id to features, a 2-D array whose row numbers are the ids,
        or nothing for all stored items. `context` is a dict, a vector or a sparse row.
        """
        if type(k) is not int or not 0 < k <= MAX_SLOTS:
            k = whole_number("k", k, 1, MAX_SLOTS)
        situation = pack((user, context))
        with self._lock:
            offer, engine = self._offer, self.engine
            try:
                offer.make(actions)
                if exclude is not None:
                    offer.exclude(exclude)
                ids = offer.ids
                count = len(ids)
                k = k if k < count else count
                notes = np.empty(notes_size(self._members, self._models, count, k))
                action = ids[self._choose_one(engine, situation, k, notes)]
            except BaseException:
                roll_back(engine.encoder.names)
                raise
            if k == 1:
                drawn, shown = [action], pack({action: offer.features_of(action)})
            else:
                drawn = [ids[int(pick)] for pick in notes[HEADER + PICK : HEADER + RECORD * k : RECORD].tolist()]
                shown = pack({action: offer.features_of(action) for action in drawn})
        return Decision(drawn, next(self._numbers), situation, shown, ids, notes, self._plan)

    def learn(self, decision: Decision, reward: float | Mapping[ActionId, float]) -> None:
        """Learn what a decision earned, once, zeros too. Higher is better.

        For a slate, give rewards by action, as in `{"a17": 1.0}`; the other shown actions earned 0.
        """
        if not isinstance(decision, Decision):
            raise ValueError("learn takes the Decision that choose returned; for other events, use observe")
        if type(reward) is not float and isinstance(reward, Mapping):
            rewards = self._slate_rewards(decision, reward)
        elif len(decision.actions) > 1:
            raise ValueError("a slate's reward must say which action earned it, as in {action: 1.0}; {} for none")
        else:
            rewards = [reward if type(reward) is float and reward in (0.0, 1.0) else self.checked_reward(reward)]
        with self._lock:
            if decision._pupil == self._identity:
                raise _learned_twice(decision)
            if self._members > 1:
                self._lesson.fill("advice", self._advice(decision, any(rewards)))
            if len(rewards) > 1:
                self._lesson.fill("slate_rewards", rewards)
            if not self._teach(
                decision._situation, decision._shown, decision.actions, rewards[0], NO_SLOT, decision._number
            ):
                raise _learned_twice(decision)
            decision._pupil = self._identity

    def learn_packed(self, decision: PackedDecision, rewards: list[float], number: int) -> None:
        """Learn a stored decision, with a reward for each slot. With the number 0, it is learned as if observed.

        If waiting decisions disagree on a vector's length, none can be sent back, so all lengths hold from then on.
        """
        for reward in rewards:
            if reward != 0.0:
                self.checked_reward(reward)
        with self._lock:
            if self._members > 1 and number:
                self._lesson.fill("advice", np.frombuffer(decision.advice).reshape(len(rewards), -1))
            if len(rewards) > 1:
                self._lesson.fill("slate_rewards", rewards)
            encoder = self.engine.encoder
            encoder.takes_any_length = True
            try:
                self._teach(decision.situation, decision.shown, decision.actions, rewards[0], NO_SLOT, number)
            finally:
                encoder.takes_any_length = False

    def observe(
        self,
        action: ActionId,
        reward: float,
        context: Any = None,
        *,
        user: ActionId | None = None,
        features: Any = None,
        position: int | None = None,
    ) -> None:
        """Learn an event that something else decided.

        `features` describes the action, if it is not a stored item; `position` is its slot, from 1.
        """
        action, reward = plain_id(action), self.checked_reward(reward)
        slot = NO_SLOT if position is None else whole_number("position", position, 1, MAX_SLOTS) - 1
        situation = pack((user, context))
        with self._lock:
            shown = pack({action: self.catalog.features_of(action) if features is None else features})
            self._teach(situation, shown, [action], reward, slot, 0)

    def learn_batch(self, batch: LogBatch, *, again: bool = False) -> None:
        """Learn a batch of events that something else decided. `again` is a further round over learned ones."""
        with self._lock:
            training.learn_batch(self.engine, self.policy, batch, again)

    def fit(
        self, log: Any, rounds: int = 1, *, progress: Callable[[float], None] | None = None, **options: Any
    ) -> Self:
        """Add a log to what is known: a file, a folder, a pattern or a data frame. If it fails, nothing changes.

        `options` are the fields of `LogOptions`. Further `rounds` show the log again to models that gain from it.
        Other calls wait until it ends, so `progress` must make none.
        """
        rounds, opened = whole_number("rounds", rounds, 1, MAX_ROUNDS), self.open_log(log, **options)
        with self._lock:
            before = self._contents().copy()
            try:
                training.learn_log(self._offer, self.policy, opened, rounds, progress)
            except BaseException:
                recent = self._lesson.recent
                self._run_on(revive(before, self.policy))
                self._lesson.recent = recent
                raise
        for caution in opened.cautions if opened is not log else ():
            warnings.warn(caution, stacklevel=2)
        return self

    def open_log(self, log: Any, **options: Any) -> "Log":
        """A log as `fit` reads it, with this bandit's items and features. See its `reading` and `notes`."""
        from armwise.data.logs.opening import LogOptions, open_log

        with self._lock:
            known = Known(self.engine.encoder, self.catalog.everything())
        return open_log(log, LogOptions.of(options), known)

    def recommend(self, table: Any, k: int = 5, *, explore: bool = False, **options: Any) -> "pl.DataFrame":
        """The `k` actions with the highest expected reward for each row of a file or data frame.

        Candidates are a row's own `candidates`, else the stored items, else the actions learned so far. With
        `explore` they are drawn as `choose` draws them, with their probabilities. The `options` are `user`,
        `candidates`, `ignore`, `items`, `encoding`, `decimal` and `sheet`.
        """
        import polars as pl

        return pl.concat(self.recommendations(table, k, explore=explore, **options), how="vertical_relaxed")

    def recommendations(
        self,
        table: Any,
        k: int = 5,
        *,
        explore: bool = False,
        progress: Callable[[float], None] | None = None,
        **options: Any,
    ) -> Iterator["pl.DataFrame"]:
        """`recommend` in parts, for results that do not fit in memory."""
        from armwise.data import situations
        from armwise.data.logs.opening import LogOptions
        from armwise.data.recommendations import recommendations

        k, chosen = whole_number("k", k, 1, MAX_SLOTS), LogOptions.of(options, situations.OPTIONS)
        with self._lock:
            items = self.catalog.everything() or dict.fromkeys(self.engine.ledger.ids.values())
            encoder = self.engine.encoder
            knows_its_names = self.events > 0 and not self.engine.runs_python and encoder.names.table.rows < MAX_NAMES
            known = Known(encoder, items)
        rows = situations.Situations(table, chosen, known, only_known=knows_its_names)
        for frame in recommendations(self.engine, self._lock, rows, k, explore):
            if progress:
                progress(rows.table.progress.share)
            yield frame

    def explain(self, decision: Decision | None = None, *, user: ActionId | None = None, top: int = 3) -> "Explanation":
        """What has been learned: each action's reward and the `top` features that move it.

        With a decision, also why it ranked as it did. With a user, their `adalinucb` filter.
        """
        from armwise.explanation.result import explain

        top = whole_number("top", top, 1)
        with self._lock:
            return explain(self.engine, self.catalog, self.policy, decision, user, top)

    def checked_reward(self, reward: Any) -> float:
        """A reward as a float, or a `ValueError` if this policy cannot learn it."""
        try:
            number = math.nan if isinstance(reward, _TEXT) else float(reward)
        except (TypeError, OverflowError):
            number = math.nan
        if number != 0.0 and number != 1.0 and (self._clicks_only or not abs(number) <= LARGEST_NUMBER):
            raise reward_error(reward if math.isnan(number) else number, repr(self.policy))
        return number

    def set_items(self, items: Any, *, id_column: str | None = None) -> None:
        """Store or replace items' features: a mapping of id to features, a table, or a list of bare ids."""
        if not isinstance(items, Mapping):
            from armwise.data.item_tables import item_features

            with self._lock:
                known = Known(self.engine.encoder)
            items = item_features(items, known, id_column)
        with self._lock:
            self.catalog.store(items, self.engine.encoder)
            self._offer.forget_last()

    def remove_items(self, ids: Iterable[ActionId]) -> None:
        """Drop items: their stored features and what was learned about their ids."""
        actions = [
            plain_id(action) for action in ([ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else ids)
        ]
        keys = [key_of(action) for action in actions]
        with self._lock:
            self.catalog.drop(actions, self.engine.encoder)
            self._offer.forget_last()
            for key in keys:
                self.engine.ledger.forget(key)
            self.engine.mixer.forget_actions(keys)
            for model in self.engine.models:
                model.forget_actions(keys)

    def forget_user(self, user: ActionId) -> None:
        """Drop a user's own weights. What their events taught shared weights stays."""
        self.forget_user_by_key(key_of(plain_id(user)))

    def forget_user_by_key(self, key: int) -> None:
        """`forget_user`, for a caller that may keep only the id's hash."""
        with self._lock:
            for model in self.engine.models:
                model.forget_user(key)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole bandit to a file, replacing it atomically."""
        with self._lock:
            write_model(path, self._contents())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, policy: PolicyLike | None = None, replica: int | None = None
    ) -> "Bandit":
        """Open a saved bandit. Files hold no code, so one with a Python policy needs it passed as `policy`."""
        saved = read_model(path)
        if replica is not None:
            saved.description.replica = whole_number("replica", replica, 0)
        return cls.from_contents(saved, policy_of(saved, policy, path))

    def contents(self) -> Contents:
        """All that is saved. Its arrays are the bandit's own, so copy it before anything more is learned."""
        with self._lock:
            return self._contents()

    @classmethod
    def from_contents(cls, saved: Contents, policy: Policy) -> "Bandit":
        bandit = cls.__new__(cls)
        bandit._begin(revive(saved, policy), policy, saved.description.seed, saved.description.replica)
        return bandit

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return self.from_contents, (self._contents().copy(), self.policy)

    def __repr__(self) -> str:
        return f"<Bandit {self.policy}: {self.events:,} events learned>"

    def _contents(self) -> Contents:
        return capture(self._offer, self.policy, self.seed, self.replica)

    def _teach(
        self, situation: bytes, shown: bytes, ids: list[ActionId], reward: float, slot: int, number: int
    ) -> bool:
        """Returns False if the decision had been learned already."""
        engine, self._told.ids = self.engine, ids
        try:
            flags = self._learn_one(self._lesson, situation, shown, reward, slot, number)
        except BaseException:
            roll_back(engine.encoder.names)
            engine.ledger.name_newcomers([plain_id(action) for action in ids])
            raise
        if flags:
            engine.ledger.name_newcomers([plain_id(action) for action in ids])
            if flags & ONLY_ONES:
                warnings.warn(
                    f"every reward so far ({SUSPECT_ONES} of them) is 1: learn the decisions that earned 0 too",
                    stacklevel=3,
                )
        return flags != ALREADY_LEARNED

    def _slate_rewards(self, decision: Decision, by_action: Mapping[ActionId, float]) -> list[float]:
        rewards = {str(plain_id(action)): 0.0 for action in decision.actions}
        for action, reward in by_action.items():
            if (text := str(plain_id(action))) not in rewards:
                raise ValueError(
                    f"{action!r} was not shown, so it cannot be rewarded; shown: {decision.actions!r:.200}"
                )
            rewards[text] += self.checked_reward(reward)
        return [self.checked_reward(reward) for reward in rewards.values()]

    def _advice(self, decision: Decision, is_rewarded: bool) -> Floats2:
        advice = decision._lesson_advice(with_chances=is_rewarded and self.engine.mixer.shares_feedback)
        if advice.shape[1] != MEMBER_CHANCES + self._members or max(advice[:, MEMBER].tolist()) >= self._members:
            raise ValueError(f"this decision was not made by {self.policy}: teach it with observe")
        return advice

    # Compiled on first use, so that a bandit that only runs batches never pays for them.
    @functools.cached_property
    def _choose_one(self) -> Callable[[Engine, bytes, int, Floats], int]:
        return unchecked(choose_one)

    @functools.cached_property
    def _learn_one(self) -> Callable[[Lesson, bytes, bytes, float, int, int], int]:
        return unchecked(learn_one)


load = Bandit.load


def _learned_twice(decision: Decision) -> ValueError:
    return ValueError(f"decision {decision.id} has been learned already: add its rewards up and learn it once")
