"""Worlds for `armwise.simulate`: each knows what every candidate would have earned."""

from armwise.data.worlds.base import Recorded, World
from armwise.data.worlds.fitted import FittedLog
from armwise.data.worlds.hetrec import delicious, lastfm
from armwise.data.worlds.news import NewsSite
from armwise.data.worlds.table import LabelledTable, PayoffTable

__all__ = ["FittedLog", "LabelledTable", "NewsSite", "PayoffTable", "Recorded", "World", "delicious", "lastfm"]
