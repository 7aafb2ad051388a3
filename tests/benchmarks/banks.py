"""The cost of a ladder beside its widest level, and of ceilings beside pandas."""

import numpy as np
import pandas as pd

import fvax
from tests.benchmarks.harness import costs, faster, heading, seconds


def ladder():
    rng = np.random.default_rng(0)
    raw = pd.DataFrame(rng.normal(size=(100_000, 20))).add_prefix("x")
    latent = np.sin(raw.to_numpy()) @ rng.normal(size=(20, 32)) + rng.normal(size=(100_000, 32))
    totals = ["rho", "rho_cv"]

    def climb(*levels):
        return seconds(lambda: fvax.ladder(latent, raw, levels=levels)[totals].compute())

    def by_hand():
        bank, groups, _ = fvax.expand_features(raw, spline_df=8, harmonics=8)
        fvax.decompose(latent, bank, groups)[totals].compute()

    work = "Five levels of `rho` and `rho_cv`; n = 100,000, 20 columns, d = 32"
    five = climb(1, 2, 4, 6, 8)
    costs(work, five, "a ladder of level 8 alone", climb(8), 4, 2)
    costs("The same", five, "`expand_features` and `decompose` at level 8", seconds(by_hand), 4, 2)


def ceilings():
    rng = np.random.default_rng(0)
    n, sizes = 30_000, (2, 5, 12, 40, 200)
    labels = pd.DataFrame({f"f{k}": [f"level {i}" for i in rng.integers(k, size=n)] for k in sizes})
    array = rng.normal(size=(n, 768))
    frame = pd.DataFrame(array)
    theirs = seconds(lambda: [frame.groupby(labels[name]).mean() for name in labels])
    for form, latent in (("frame", frame), ("array", array)):
        ours = seconds(lambda y=latent: fvax.ceilings(y, labels, directions="axes").ceiling.values)
        work = f"`ceiling`; n = 30,000, 768 axes in one {form}, five families"
        faster(work, ours, "five pandas group-by means", theirs, 1, 2)


def main():
    heading("Feature banks")
    ladder()
    ceilings()


if __name__ == "__main__":
    main()
