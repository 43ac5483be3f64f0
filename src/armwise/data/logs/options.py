"""How to read a log: the keyword arguments of `fit` and `evaluate`, and the flags of their commands."""

import dataclasses
import numbers
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from armwise.data.rows import as_names
from armwise.features.encoder import LARGEST_NUMBER


@dataclasses.dataclass(frozen=True)
class LogOptions:
    """Every field is optional.

    Args:
        action, reward, probability, user, timestamp, candidates, position: Columns without a usual name.
        ignore: Columns to leave out.
        keep: Context columns to use although they seem to give the reward or the action away.
        categorical: Columns whose numbers are categories.
        items: Items' features: a file, a data frame or a mapping of id to features.
        rewards: A second table with a row for each purchase.
        on: The columns that tie a purchase to an impression, as `name` or `name_in_log=name_in_rewards`.
        window: How long after an impression a purchase counts, such as `"7d"`.
        default_reward: What an empty reward cell stands for.
        encoding, decimal, time_format, sheet: How files are written, where they do not tell.
    """

    action: str | None = None
    reward: str | None = None
    probability: str | None = None
    user: str | None = None
    timestamp: str | None = None
    candidates: str | None = None
    position: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    items: Any = None
    rewards: Any = None
    on: Sequence[str] = ()
    window: str | timedelta | None = None
    default_reward: float | None = None
    encoding: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for field in ("ignore", "keep", "categorical", "on"):
            object.__setattr__(self, field, as_names(getattr(self, field)))
        default = self.default_reward
        if default is not None and not (isinstance(default, numbers.Real) and abs(default) <= LARGEST_NUMBER):
            raise ValueError(f"--default-reward must be a finite number, not {default!r:.40}")
        if self.rewards is None and (self.on or self.window is not None):
            raise ValueError("--on and --window describe a second table of rewards: name it with --rewards")
        if self.rewards is not None and not self.on:
            raise ValueError("--rewards needs the columns that both tables share, as in --on user_id,item_id")

    @classmethod
    def of(cls, options: dict[str, Any], known: Sequence[str] = ()) -> "LogOptions":
        """From keyword arguments, with a `ValueError` for an unknown one."""
        known = known or [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - known:
            raise ValueError(f"there is no option {name!r}; choose from {', '.join(known)}")
        return cls(**options)

    def given(self) -> list[str]:
        """The names of the options that were set."""
        return [name for name, value in vars(self).items() if value is not None and (type(value) is not tuple or value)]
