"""The numbers that the paper prints."""

import math
from dataclasses import dataclass

BETA = round(1 + math.sqrt(math.log(2 / 0.05) / 2), 2)  # its formula for the bonus, at δ = 0.05
TEST_VISITS = 30_000
PRETRAINING_VISITS = 60_000
PRETRAINING_ROUNDS = 5

# Tables 5 and 6: milliseconds to select and to update.
MILLISECONDS = {
    "LinUCB": (0.402, 0.15),
    "MLinUCB": (0.41, 0.186),
    "UniformLinUCB": (0.48, 0.198),
    "AdaLinUCB": (0.682, 43.684),
    "HybridLinUCB": (148.748, 141.434),
    "CoLin": (58.476, 1247.5),
}


@dataclass(frozen=True)
class Published:
    """Gains are percentages over LinUCB. Pre-training has a pair (without, with) for each of top-1 to top-5."""

    statistics: dict[str, int]
    reward_gain: float
    mrr_gain: float
    window_gains: tuple[float, ...]
    pretraining_hits: tuple[tuple[int, int], ...]
    pretraining_mrr: tuple[tuple[float, float], ...]
    pictured_users: tuple[int, ...] = ()


LASTFM = Published(
    statistics={"users": 1892, "tags": 9643, "items": 17632, "(user, item) pairs": 71064},
    reward_gain=14.47,
    mrr_gain=5.20,
    window_gains=(4.53, 7.11, 8.47, 9.64, 10.37, 11.15, 11.56, 12.02, 12.63, 12.91),
    pretraining_hits=((9702, 10111), (13274, 14508), (15482, 17163), (17172, 19011), (18520, 20454)),
    pretraining_mrr=((0.323, 0.337), (0.382, 0.410), (0.407, 0.439), (0.421, 0.455), (0.430, 0.464)),
    pictured_users=(308, 574, 831, 1226),
)
DELICIOUS = Published(
    statistics={"users": 1867, "tags": 11619, "items": 69226, "(user, item) pairs": 104220},
    reward_gain=14.92,
    mrr_gain=1.27,
    window_gains=(-1.99, 1.71, 4.05, 6.23, 7.89, 9.67, 10.52, 11.27, 12.23, 12.85),
    pretraining_hits=((2224, 2606), (3628, 4157), (4816, 5417), (6048, 6640), (7276, 7847)),
    pretraining_mrr=((0.074, 0.086), (0.097, 0.112), (0.110, 0.126), (0.121, 0.136), (0.129, 0.144)),
)


def printed_gain(without: float, with_it: float) -> float:
    """Table 3's percentages, which are cut off after two decimals."""
    return math.floor(10_000 * (with_it / without - 1)) / 100
