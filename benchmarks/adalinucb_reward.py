"""AdaLinUCB's reward over per-user LinUCB on LastFM, at our bonus and at the paper's."""

from armwise.data.worlds import lastfm
from armwise.evaluation.intervals import over_seeds
from armwise.papers.adalinucb.findings import gain, percent
from armwise.papers.adalinucb.published import BETA
from armwise.papers.adalinucb.rewards import BANDIT, FULL, at_alpha
from armwise.papers.adalinucb.study import ALPHA, Study
from benchmarks.measuring import DATA, show

TARGETS = {(ALPHA, BANDIT): "+10%", (ALPHA, FULL): "+14%"}


def main():
    study, rows = Study(lastfm(DATA / "hetrec2011-lastfm-2k"), range(5)), []
    for alpha in (ALPHA, BETA):
        rewards = {label: [run.reward for run in study.play(one)] for label, one in at_alpha(alpha).items()}
        rows += [
            {
                "policy": label,
                "alpha": alpha,
                "reward": over_seeds(earned).text(",.0f"),
                "over LinUCB": "–" if label == "LinUCB" else percent(gain(earned, rewards["LinUCB"])),
                "at least": TARGETS.get((alpha, label), "–"),
            }
            for label, earned in rewards.items()
        ]
    show("LastFM, five seeds: ridge 0.3, learning rate 0.03, window 15", rows)
