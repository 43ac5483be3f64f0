"""The size past which a model is refused instead of allocated."""

import os

_SETTING = "ARMWISE_MAX_MODEL_GB"


def memory_limit() -> int:
    gigabytes = os.environ.get(_SETTING, "8")
    try:
        return int(float(gigabytes) * 1e9)
    except (ValueError, OverflowError):
        raise ValueError(f"{_SETTING} must be a number of gigabytes, such as 16, not {gigabytes!r}") from None


def require_room(size: float, what: str, alternative: str) -> None:
    if size > memory_limit():
        raise ValueError(
            f"{what} would take {size / 1e9:,.1f} GB, over the limit of {memory_limit() / 1e9:g} GB: "
            f"{alternative}, or raise {_SETTING}"
        )
