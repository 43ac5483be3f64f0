"""Intervals over seeds."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Estimate(NamedTuple):
    """A mean and its 95% interval, whose ends are NaN after a single run."""

    mean: Any
    low: Any
    high: Any

    def text(self, form: str) -> str:
        margin = "" if np.isnan(self.high) else f" ± {self.high - self.mean:{form}}"
        return f"{self.mean:{form}}{margin}"


def over_seeds(values: ArrayLike, level: float = 0.95) -> Estimate:
    """Student's interval along the first axis."""
    from scipy.special import stdtrit

    values = np.asarray(values, float)
    mean, runs = values.mean(axis=0), len(values)
    margin = stdtrit(runs - 1, 0.5 + level / 2) * values.std(axis=0, ddof=1) / runs**0.5 if runs > 1 else np.nan
    return Estimate(mean, mean - margin, mean + margin)
