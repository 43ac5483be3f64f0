"""Plotly charts in one style. Plotly reads markup in labels, so every label passes through `plain`."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Chart: TypeAlias = dict[str, Any]
"""A Plotly figure as its `data` and `layout`."""

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_DASHES = ("solid", "dash", "dot", "dashdot")


class Line(NamedTuple):
    label: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None


class Range(NamedTuple):
    label: str
    value: float
    low: float
    high: float


def plain(label: object) -> str:
    return html.escape(str(label), quote=False)


def chart(traces: list[dict[str, Any]], x_title: str, y_title: str, **layout: Any) -> Chart:
    """Any traces in the common style; `xaxis` and `yaxis` add to their axis."""
    axes = {
        axis: {"title": {"text": plain(title)}, "gridcolor": "#e8eaed", "zeroline": False, "automargin": True}
        | layout.pop(axis, {})
        for axis, title in (("xaxis", x_title), ("yaxis", y_title))
    }
    style = {
        "height": 380,
        "margin": {"l": 60, "r": 15, "t": 30, "b": 45},
        "font": {"family": "system-ui, sans-serif", "size": 13},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02},
        "hoverlabel": {"namelength": -1},
        "colorway": COLOURS,
    }
    return {"data": traces, "layout": style | axes | layout}


def line_chart(lines: Sequence[Line], x_title: str, y_title: str, **layout: Any) -> Chart:
    """Lines, each within its band if it has one."""
    traces: list[dict[str, Any]] = []
    for index, line in enumerate(lines):
        colour, dash = COLOURS[index % len(COLOURS)], _DASHES[index // len(COLOURS) % len(_DASHES)]
        x, shared = np.asarray(line.x), {"type": "scatter", "legendgroup": str(index)}
        if line.low is not None and np.isfinite(np.asarray(line.low, float)).all():
            outline = {
                "x": np.concatenate([x, x[::-1]]),
                "y": np.concatenate([line.low, np.asarray(line.high)[::-1]]),
            }
            band = {"fill": "toself", "fillcolor": colour, "opacity": 0.15, "mode": "none"}
            traces.append(shared | outline | band | {"showlegend": False, "hoverinfo": "skip"})
        stroke = {
            "mode": "lines" if len(x) > 15 else "lines+markers",
            "line": {"color": colour, "dash": dash},
        }
        traces.append(shared | stroke | {"x": x, "y": np.asarray(line.y), "name": plain(line.label)})
    return chart(traces, x_title, y_title, **({"showlegend": True} | layout))


def range_chart(ranges: Sequence[Range], x_title: str, mark: tuple[str, float]) -> Chart:
    """Estimates with their intervals, one below the other, and a labelled line to compare them with."""
    values, lows, highs = np.reshape([row[1:] for row in ranges], (-1, 3)).T
    trace = {
        "type": "scatter",
        "mode": "markers",
        "text": [plain(row.label) for row in ranges],
        "x": values,
        "y": np.arange(len(ranges)),
        "marker": {"color": [COLOURS[index % len(COLOURS)] for index in range(len(ranges))], "size": 10},
        "error_x": {"array": highs - values, "arrayminus": values - lows, "thickness": 2, "color": "#8c959f"},
        "hoverinfo": "x+text",
    }
    label, at = mark
    line = {"type": "line", "x0": at, "x1": at, "y0": 0, "y1": 1, "yref": "paper", "line": {"dash": "dot", "width": 1}}
    names = [plain(row.label if len(row.label) <= 40 else row.label[:39] + "…") for row in ranges]
    return chart(
        [trace],
        x_title,
        "",
        yaxis={"tickvals": list(range(len(ranges))), "ticktext": names, "range": [len(ranges) - 0.5, -0.5]},
        shapes=[line],
        annotations=[{"text": plain(label), "x": at, "y": 1, "yref": "paper", "yanchor": "bottom", "showarrow": False}],
        showlegend=False,
        height=max(380, 80 + 22 * len(ranges)),
    )
