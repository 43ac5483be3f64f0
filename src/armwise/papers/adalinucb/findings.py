"""What an experiment hands back, and the one rule by which claims are judged."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from armwise.evaluation.intervals import Estimate, over_seeds
from armwise.report.page import Section

YES, SMALLER, NO, UNCLEAR = "yes", "yes, but smaller", "no", "cannot tell"
_ENOUGH = 0.75
RULE = (
    f"A gain is “{YES}” if its 95% interval over seeds lies above zero and its mean reaches {_ENOUGH:.0%} of the "
    f"paper's; “{SMALLER}” if only the first holds; “{NO}” if the interval lies below zero or rules out the "
    f"paper's figure; and otherwise “{UNCLEAR}”."
)


class Claim(NamedTuple):
    claim: str
    holds: str
    measured: str
    paper: str | None = None


@dataclass(frozen=True)
class Findings:
    sections: list[Section]
    tables: dict[str, pl.DataFrame]  # unformatted, by the name of their CSV file
    claims: list[Claim] = field(default_factory=list)

    @staticmethod
    def joined(parts: "list[Findings]") -> "Findings":
        return Findings(
            [section for part in parts for section in part.sections],
            {name: table for part in parts for name, table in part.tables.items()},
            [claim for part in parts for claim in part.claims],
        )


def gain(ours: ArrayLike, theirs: ArrayLike) -> Estimate:
    """Percent over the other's mean, paired by seed along the first axis."""
    base = np.mean(np.asarray(theirs), axis=0)
    return over_seeds(100 * np.subtract(ours, theirs) / np.where(base > 0, base, np.nan))


def percent(value: Estimate | float | None) -> str | None:
    if isinstance(value, Estimate):
        return f"{value.mean:+.1f}%" + ("" if np.isnan(value.high) else f" ± {value.high - value.mean:.1f}")
    return None if value is None else f"{value:+.2f}%"


def judged(claim: str, measured: Estimate, paper: float | None = None) -> Claim:
    if measured.low > 0:
        holds = YES if measured.mean >= _ENOUGH * (paper or 0) else SMALLER
    else:
        holds = NO if measured.high < (paper or 0) else UNCLEAR
    return Claim(claim, holds, str(percent(measured)), percent(paper))
