"""Simulated files in the formats of Yahoo R6 and KDD Cup 2012. Each kind of user likes one action in four."""

import gzip

import numpy as np


def _visits(count, seed):
    generator = np.random.default_rng(seed)
    kinds, shown = generator.integers(4, size=(2, count))
    clicks = generator.random(count) < np.where(kinds == shown, 0.6, 0.05)
    return zip(kinds.tolist(), shown.tolist(), clicks.astype(int).tolist(), strict=True)


def write_yahoo(path, count, *, dense=False, seed=0):
    with gzip.open(path, "wt") as file:
        for second, (kind, shown, click) in enumerate(_visits(count, seed), 1317513291):
            if dense:
                user = " ".join(f"{other + 2}:{0.85 if other == kind else 0.05:f}" for other in range(4))
                pool = " ".join(f"|{100 + article} 2:{article / 4:f} 1:1.000000" for article in range(4))
                file.write(f"{second} {100 + shown} {click} |user {user} 1:1.000000 {pool}\n")
            else:
                file.write(f"{second} id-{shown} {click} |user 1 {kind + 2} |id-0 |id-1 |id-2 |id-3\n")


def write_kdd(folder, count):
    with (folder / "training.txt").open("w") as file:
        for row, (kind, shown, click) in enumerate(_visits(count, 0)):
            file.write(f"{click}\t1\t{2**64 - 1}\t{20 + shown}\t1\t2\t1\t{kind}\t0\t0\t0\t{row % 5}\n")
    (folder / "queryid_tokensid.txt").write_text("".join(f"{kind}\t1|{kind + 10}\n" for kind in range(4)))
    (folder / "userid_profile.txt").write_text("1\t1\t3\n2\t2\t6\n3\t0\t1\n")
