"""Clicks drawn from known logits."""

from typing import Any

import numpy as np

from armwise.compiled.arrays import Floats2


def drawn_clicks(logits: Floats2, generator: np.random.Generator) -> dict[str, Any]:
    """A `WorldBatch`'s outcome columns, from logits by event and candidate."""
    chances = 1 / (1 + np.exp(-logits.clip(-40, 40).ravel()))
    starts = np.arange(0, logits.size, logits.shape[1])
    return {"outcome_starts": starts, "rewards": generator.random(logits.size) < chances, "expected": chances}
