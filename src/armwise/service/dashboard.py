"""The dashboard: a static page that keeps asking for a bandit's report."""

import functools
import heapq
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
from litestar import Response, get

from armwise.report.charts import COLOURS, Chart, Line, chart, line_chart, plain
from armwise.service.lift import lifts
from armwise.service.replies import Call, Reply, as_json, service_of
from armwise.service.routes import BANDIT
from armwise.service.tally import Tally

_ACTIONS_SHOWN = 15
_FEWEST_FOR_A_POINT = 30
_HEADERS = {
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
}


@get("/")
async def dashboard() -> Reply:
    return Response(_own("dashboard.html"), media_type="text/html", headers=_HEADERS)


@get("/dashboard.css")
async def dashboard_style() -> Reply:
    shared = files("armwise.report").joinpath("templates", "page.css").read_bytes()
    return Response(shared + _own("dashboard.css"), media_type="text/css")


@get("/dashboard.js")
async def dashboard_script() -> Reply:
    return Response(_own("dashboard.js"), media_type="text/javascript")


@get("/plotly.js", sync_to_thread=True)
def plotly_script() -> Reply:
    from plotly.offline import get_plotlyjs

    return Response(get_plotlyjs().encode(), media_type="text/javascript", headers={"cache-control": "max-age=86400"})


@get(f"{BANDIT}/report")
async def report(request: Call, name: str) -> Reply:
    service = service_of(request)
    status, learner = await service.status(name), (await service.replicas.named(name)).learner
    tally = learner.progress.tally
    content = {
        "status": status,
        "lift": lifts(tally, explores=learner.bandit.policy.floor > 0),
        "charts": {"reward": _reward_chart(tally), "share": _share_chart(tally)},
    }
    return as_json(msgspec.json.encode(content, enc_hook=lambda array: array.tolist()))


@functools.cache
def _own(name: str) -> bytes:
    return files("armwise.service").joinpath("static", name).read_bytes()


def _reward_chart(tally: Tally) -> Chart:
    starts = sorted(tally.periods)
    sums = np.array([tally.periods[start] for start in starts]).reshape(-1, 6)
    milliseconds = (np.array(starts) + 0.5) * tally.period_seconds * 1000
    lines = [_line("policy", milliseconds, sums[:, :3]), _line("holdout", milliseconds, sums[:, 3:])]
    drawn = [line for line in lines if line]
    return line_chart(drawn, "time of the decision (UTC)", "reward per decision", xaxis={"type": "date"})


def _line(label: str, times: Any, sums: Any) -> Line | None:
    """Means with 95% bands. Neighbouring periods are joined until each point has enough events."""
    if not sums[:, 0].any():
        return None
    points = max(int(sums[:, 0].sum() // _FEWEST_FOR_A_POINT), 1)
    point_of = np.maximum(np.cumsum(sums[:, 0]) - 1, 0) * points // sums[:, 0].sum()
    columns = np.array([np.bincount(point_of.astype(int), column) for column in (*sums.T, times * sums[:, 0])])
    count, total, squares, moment = columns[:, columns[0] > 0]
    mean = total / count
    margin = 1.96 * np.sqrt(np.maximum(squares / count - mean**2, 0) / count)
    return Line(label, moment / count, mean, mean - margin, mean + margin)


def _share_chart(tally: Tally) -> Chart:
    total = sum(shown for shown, _ in tally.actions.values())
    most = heapq.nlargest(_ACTIONS_SHOWN, tally.actions.items(), key=lambda action: action[1][0])
    bars = [(plain(f"{action:.40}"), shown, f"{earned / shown:.3g} each") for action, (shown, earned) in most]
    if len(tally.actions) > len(most):
        bars.append((f"{len(tally.actions) - len(most):,} others", total - sum(bar[1] for bar in bars), ""))
    places = list(range(len(bars)))
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [shown / total for _, shown, _ in bars],
        "y": places,
        "text": [note for _, _, note in bars],
        "hoverinfo": "x",
        "marker": {"color": COLOURS[0]},
    }
    names = {"tickvals": places, "ticktext": [bar[0] for bar in bars], "autorange": "reversed", "showgrid": False}
    return chart([trace], "share of the policy's choices", "", xaxis={"tickformat": ".0%"}, yaxis=names)


ROUTES = [dashboard, dashboard_style, dashboard_script, plotly_script, report]
