"""Student's intervals."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_MUCH_FREEDOM = 100  # from here on, the series is right to four digits


class Estimate(NamedTuple):
    """A mean and its 95% interval, whose ends are NaN after a single run."""

    mean: Any
    low: Any
    high: Any

    def text(self, form: str) -> str:
        margin = "" if np.isnan(self.high) else f" ± {self.high - self.mean:{form}}"
        return f"{self.mean:{form}}{margin}"

    def columns(self, name: str) -> dict[str, Any]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), self, strict=True))


NO_ESTIMATE = Estimate(np.nan, np.nan, np.nan)


def over_seeds(values: ArrayLike, level: float = 0.95) -> Estimate:
    """Student's interval along the first axis."""
    values = np.asarray(values, float)
    mean, runs = values.mean(axis=0), len(values)
    margin = t_quantile(runs - 1, 0.5 + level / 2) * values.std(axis=0, ddof=1) / runs**0.5 if runs > 1 else np.nan
    return Estimate(mean, mean - margin, mean + margin)


def t_quantile(freedom: float, share: float) -> float:
    """Most logs need only Fisher's series, which spares a command the tenth of a second that SciPy takes to load."""
    if freedom >= _MUCH_FREEDOM:
        z = NormalDist().inv_cdf(share)
        return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, share))
