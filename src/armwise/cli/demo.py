from pathlib import Path

from armwise.cli.options import Json, Policies, Report, Seed
from armwise.cli.output import progress_bar, show


def demo(
    policy: Policies = None, seed: Seed = 0, report: Report = Path("armwise-demo.html"), as_json: Json = False
) -> None:
    """Compare a few policies on a simulated news site, and write a report.

    Example: armwise demo --report demo.html
    """
    with progress_bar("Simulating (the first run compiles)") as progress:
        from armwise import simulate

        comparison = simulate("news", policy or ["linucb", "ucb1", "random"], runs=6, seed=seed, progress=progress)
    show(comparison, report, as_json)
