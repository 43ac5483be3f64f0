"""What every comparison of policies offers."""

from abc import abstractmethod

import numpy as np
import polars as pl

from armwise.compiled.arrays import Ints
from armwise.report.result import Result


class Comparison(Result):
    """Policies side by side, from `simulate` or `evaluate`."""

    @property
    @abstractmethod
    def table(self) -> pl.DataFrame: ...

    @property
    @abstractmethod
    def curves(self) -> pl.DataFrame: ...


def bucket_ends(bucket: int, events: int) -> Ints:
    return np.minimum(np.arange(bucket, events + bucket, bucket), events)
