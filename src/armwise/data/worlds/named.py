"""A world from its name on the command line."""

import functools
import glob
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from armwise.data.worlds.base import World
from armwise.data.worlds.hetrec import delicious, lastfm
from armwise.data.worlds.news import NewsSite
from armwise.data.worlds.table import LabelledTable

WORLDS: dict[str, Callable[..., World]] = {"news": NewsSite, "lastfm": lastfm, "delicious": delicious}


def open_world(name: str, options: dict[str, Any]) -> World:
    """A built-in world, or else the labelled table in that file. An option that it lacks is refused."""
    if name not in WORLDS and not Path(name).exists() and not glob.glob(name, recursive=True):
        raise ValueError(f"{name} is neither a file nor a world: choose from {', '.join(WORLDS)}")
    if name not in WORLDS and "label" not in options:
        raise ValueError(f"which column of {name} holds the right action? Name it with --label")
    opener = WORLDS.get(name) or functools.partial(LabelledTable, name)
    for option in options:
        if option not in inspect.signature(opener).parameters:
            raise ValueError(f"--{'no-header' if option == 'header' else option} does not apply to {name}")
    return opener(**options)
