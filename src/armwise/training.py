"""Teach an engine whole logs of events that something else decided."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from armwise.data.ahead import ahead
from armwise.engine.batches import absorb, check_rewards, reading
from armwise.engine.core import Engine
from armwise.engine.offers import Offer
from armwise.features.batch import LogBatch
from armwise.policies import Policy

if TYPE_CHECKING:
    from armwise.data.logs.base import Log


def learn_log(offer: Offer, policy: Policy, log: "Log", rounds: int, progress: Callable[[float], None] | None) -> None:
    rounds = rounds if any(model.revisit_at for model in offer.engine.models) else 1
    _adopt(offer, log)
    for done in range(rounds):
        for batch in ahead(log.batches()):
            learn_batch(offer.engine, policy, batch, again=done > 0)
            if progress:
                progress((done + log.progress.share) / rounds)


def learn_batch(engine: Engine, policy: Policy, batch: LogBatch, again: bool) -> None:
    check_rewards(batch.rewards, policy.clicks_only, repr(policy))
    engine.encoder.names.check_fits(batch.names)
    with reading(engine, batch, batch):
        absorb(engine, batch, again)
    engine.encoder.names.merge(batch.names)


def _adopt(offer: Offer, log: "Log") -> None:
    """Take over a log's categories and items, so that later calls read features as it did."""
    encoder = offer.engine.encoder
    encoder.add_categorical(log.categorical)
    encoder.left_out = list(log.left_out if log.left_out is not None else encoder.left_out)
    if log.items:
        offer.catalog.store(log.items, encoder)
    offer.forget_last()
