"""Prometheus metrics."""

import functools
from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from armwise.service.messages import Status

_SECONDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 10)
_COUNTERS = {
    "decisions": "Decisions stored.",
    "learned": "Events learned.",
    "defaulted": "Events learned with the default reward.",
    "skipped": "Events that ended without being learned.",
    "unlearnable": "Skipped events that the model refused.",
    "late": "Rewards that came after their event had ended.",
    "duplicate": "Rewards that repeated an earlier one.",
}
_GAUGES = {
    "pending": "Decisions not yet learned or skipped.",
    "unknown": "Rewards without a decision.",
    "items": "Stored items.",
    "training": "1 while a new policy is being trained.",
    "log_position": "The last log entry that this replica has applied.",
}


class Metrics:
    def __init__(self) -> None:
        self._registry, self._statuses = CollectorRegistry(), list[Status]()
        calls = Histogram(
            "armwise_call_seconds", "Time to answer.", ("call", "status"), buckets=_SECONDS, registry=self._registry
        )
        self._series: Any = functools.cache(calls.labels)
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def count(self, call: str, status: int, seconds: float) -> None:
        self._series(call, status).observe(seconds)

    def text(self, statuses: list[Status]) -> bytes:
        self._statuses = statuses
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        for kind, fields in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for field, meaning in fields.items():
                family = kind(f"armwise_{field}", meaning, labels=["bandit"])
                for status in self._statuses:
                    family.add_metric([status.name], getattr(status, field))
                yield family
