"""The shapes of log that whole-table cases run on, and Vowpal Wabbit's pass over each."""

import vowpalwabbit

from benchmarks.cases import Case, Shape
from benchmarks.log_files import log_file

SHAPES = [
    ("{} events, 2 actions", 20_000, lambda size: Shape(size, 2)),
    ("20,000 events, {} actions", 1000, lambda size: Shape(actions=size)),
    ("500 events, {} features", 100, lambda size: Shape(500, 2, size)),
    ("20,000 events, ids of {} letters", 100, lambda size: Shape(users=1000, id_length=size)),
    ("{} events and users", 100_000, lambda size: Shape(size, 2, users=size)),
]
SMALL, MANY_ACTIONS, MANY_FEATURES, LONG_IDS, MANY_USERS = SHAPES


def over(shapes, feature, ours, peer, theirs):
    for label, size, shaped in shapes:
        yield Case(feature, label, size, lambda n, s=shaped: ours(s(n)), peer, lambda n, s=shaped: theirs(s(n)))


def vw_pass(shape, kind="cb.vw", mode="--cb"):
    """One pass over its own text format. With `--cb_explore` it also scores itself, as `evaluate` does."""
    options = f"{mode} {shape.actions}" if kind == "cb.vw" else "--cb_adf -q ca" + " --dsjson" * (kind == "dsjson")
    if mode == "--cb" and shape.actions >= 1000:
        # --cb scores every action for every event. A regression on the shown one is far faster.
        options, kind = "-q ca", "regression.vw"
    options += f" --quiet -d {log_file(shape, kind)}"
    return lambda: vowpalwabbit.Workspace(options).finish()
