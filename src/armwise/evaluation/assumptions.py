"""What an evaluation's figures rest on, as sentences."""

from collections.abc import Iterator

from armwise.bandit import Bandit
from armwise.data.logs.base import Log
from armwise.data.pools import FIRST_APPEARANCE
from armwise.evaluation.entrants import Entrants, has_learned_log, policy_of, trained_among
from armwise.evaluation.opening_pool import OpeningPool
from armwise.evaluation.survey import FEWEST_USERS, Survey
from armwise.evaluation.trial import Terms
from armwise.features.wire import pack


def assumptions(log: Log, pool: OpeningPool | None, survey: Survey, terms: Terms, entrants: Entrants) -> Iterator[str]:
    yield from (pool.note if pool and note == FIRST_APPEARANCE else note for note in log.notes)
    if log.has_shrinking_pools:
        yield (
            "Only first positions are scored, and the others learned: their candidates depend on what the log showed "
            "above them, which another policy would not have shown."
        )
    elif log.slots > 1:
        yield (
            "Policies fill the positions in order, without repeating an item."
            if terms.slates
            else "A policy may put one item in every position here; if positions share a page, use --slates."
        )
    if survey.unlearned > 0.1:
        yield (
            f"{survey.unlearned:.0%} of the rewards are known only after the log ends, so no policy learns from them "
            "here: a shorter --window would show more."
        )
    if survey.has_many_users:
        yield "Intervals are clustered by user."
    elif survey.users:
        yield f"With fewer than {FEWEST_USERS} users, events count as independent: the figures hold for them only."
    trained = trained_among(entrants).values()
    if len({pack(bandit.items) for bandit in trained}) > 1:
        yield "The models store different items. All meet each item's features as the last model to store it has them."
    for label, entrant in entrants.items():
        if isinstance(entrant, Bandit) and entrant.events:
            how = "goes on learning" if terms.keep_learning else "is scored as it is, and learns nothing here"
            is_same = has_learned_log(entrant, survey)
            doubt = "It seems to have been trained on this very log, so" if is_same else "If it has met these events,"
            yield f"{label} {how}. {doubt} its figures are too high."
        elif terms.estimators != ("replay",) and len(policy_of(entrant).members()) > 1:
            yield f"Only replay teaches {label} which members to trust; the other estimators mix them evenly."
