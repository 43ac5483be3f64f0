"""Checks of users' arguments that many parts share."""

import numbers
from typing import Any


def whole_number(name: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        upper = "" if most == 2**63 - 1 else f" and at most {most:,}"
        raise ValueError(f"{name} must be a whole number of at least {least:,}{upper}, not {value!r:.60}")
    return int(value)
