"""Time per event of AdaLinUCB and its baselines on LastFM, against LinUCB in the same run."""

from armwise.data.worlds import lastfm
from armwise.papers.adalinucb.timing import TIMED, against_linucb, microseconds
from benchmarks.measuring import DATA, show

TARGETS = {"AdaLinUCB, bandit feedback": 12, "HybridLinUCB": 50, "CoLin": 400}


def main():
    times = against_linucb(microseconds(lastfm(DATA / "hetrec2011-lastfm-2k"), TIMED, 0, lambda share: None))
    rows = [
        {
            "policy": row["method"],
            "select µs": f"{row['select']:.1f}",
            "update µs": f"{row['update']:.1f}",
            "× LinUCB": f"{row['total_ratio']:.1f}",
            "at most": TARGETS.get(row["method"], "–"),
            "paper": f"{row['paper_total_ratio']:,.0f}",
        }
        for row in times.iter_rows(named=True)
    ]
    show("CPU time per event on LastFM (AdaLinUCB with window 10, CoLin with 50 clusters)", rows)
