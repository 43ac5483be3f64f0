"""The memory that a model may take, checked from inside its kernels."""

from armwise.compiled.calls import call_python
from armwise.compiled.kernel import inline
from armwise.compiled.memory import memory_limit, require_room
from armwise.compiled.state import State


class Budget(State):
    bytes_allowed: int
    what: str
    alternative: str

    def __init__(self, what: str, alternative: str) -> None:
        super().__init__(bytes_allowed=memory_limit(), what=what, alternative=alternative)

    def refuse(self, size: int) -> None:
        require_room(size, self.what, self.alternative)


@inline
def afford(budget: Budget, numbers: float) -> None:
    """Refuse a model that would hold this many floats, before any of them is allocated."""
    if 8.0 * numbers > budget.bytes_allowed:
        call_python(budget, "refuse", int(min(8.0 * numbers, 9e18)))
