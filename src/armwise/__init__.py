"""armwise picks what to show and learns from the response."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from armwise.bandit import Bandit as Bandit
    from armwise.bandit import load as load
    from armwise.data import worlds as worlds
    from armwise.decision import Decision as Decision
    from armwise.evaluation.comparison import Comparison as Comparison
    from armwise.evaluation.offline import evaluate as evaluate
    from armwise.evaluation.simulation import simulate as simulate
    from armwise.policies.custom import PythonPolicy as PythonPolicy
    from armwise.policies.ensembles import ensemble as ensemble

# Loaded on first use, so that `armwise --help` needs neither NumPy nor Numba.
_HOMES = {
    "Bandit": "bandit",
    "Comparison": "evaluation.comparison",
    "Decision": "decision",
    "PythonPolicy": "policies.custom",
    "ensemble": "policies.ensembles",
    "evaluate": "evaluation.offline",
    "load": "bandit",
    "simulate": "evaluation.simulation",
    "worlds": "data.worlds",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("armwise")
    if name not in _HOMES:
        raise AttributeError(f"module 'armwise' has no attribute {name!r}")
    home = importlib.import_module(f"armwise.{_HOMES[name]}")
    globals()[name] = found = getattr(home, name, home)
    return found


def __dir__() -> list[str]:
    return __all__
