import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from armwise.cli.options import Json, Policies, Report, Seed
from armwise.cli.output import check_report, progress_bar, show
from armwise.cli.serve import Port, announce, needing_the_extra

_BASELINES = ("linucb", "ucb1", "random")


def demo(
    policy: Policies = None,
    seed: Seed = 0,
    report: Report = Path("armwise-demo.html"),
    live: Annotated[bool, typer.Option("--live", help="Serve simulated visitors, and show the dashboard.")] = False,
    port: Port = 0,
    as_json: Json = False,
) -> None:
    """Compare a few policies on a simulated news site, and write a report. Or watch one learn, with --live.

    Example: armwise demo --report demo.html
    """
    if live:
        _live(policy or ["auto"], seed, port, as_json)
        return
    check_report(report)
    with progress_bar("Simulating (the first run compiles)") as progress:
        import armwise

        if not policy:
            _compile_on_two_cores()
        comparison = armwise.simulate("news", policy or ["auto", *_BASELINES], runs=6, seed=seed, progress=progress)
    show(comparison, report, as_json)


def _compile_on_two_cores() -> None:
    """A process compiles on one core only, so a second one fills the cache with auto's kernels meanwhile."""
    from armwise.files import cache_folder

    cache = cache_folder().absolute()
    if not os.access(next(filter(os.path.exists, (cache, *cache.parents))), os.W_OK):
        return
    with subprocess.Popen([sys.executable, "-Pc", "import armwise; armwise.Bandit()"], stderr=subprocess.DEVNULL):
        from armwise import simulate, worlds

        simulate(worlds.NewsSite(1), _BASELINES, runs=1)


def _live(policies: list[str], seed: int, port: int, as_json: bool) -> None:
    import tempfile
    import threading
    import webbrowser

    if len(policies) > 1:
        raise ValueError("--live serves one policy: give --policy once")
    with needing_the_extra():
        from armwise.service import server, visitors

    async def host_visitors(service: Any, url: str) -> None:
        await visitors.open_site(service, policies[0])
        announce(url, as_json)
        if sys.stdout.isatty() and not as_json:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        await visitors.visit_for_ever(service, seed)

    with tempfile.TemporaryDirectory(prefix="armwise-demo-") as folder:
        server.serve(Path(folder), host_visitors, port=port)
