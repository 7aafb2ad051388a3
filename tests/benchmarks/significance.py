"""Do p-values hold their level, and names stay off noise? `python -m tests.benchmarks.significance`

Each null design gives features, unrelated targets, and options. `main(seed)` draws them all anew.
"""

import sys
import warnings

import dask
import numpy as np
import pandas as pd
from scipy import stats

import fvax
from tests import oracles
from tests.benchmarks.simulations import table


def independent(n, widths, kind):
    def draw(rng, m):
        x, y, options = rng.normal(size=(n, sum(widths))), rng.normal(size=(n, m)), {}
        if kind == "heteroscedastic":
            y *= np.abs(x[:, [0, -1]]).sum(1, keepdims=True)
        elif kind == "jointly t5":
            x, y = np.hsplit(np.hstack([x, y]) / np.sqrt(rng.chisquare(5, (n, 1))), [x.shape[1]])
        elif kind == "weighted":
            options["weights"] = rng.lognormal(0, 1.3, n)
        groups = np.repeat(np.arange(len(widths)), widths)
        return y, x, {"groups": groups, "cv": "shuffled"} | options

    return draw


def sparse(n, n_levels):
    def draw(rng, m):
        chance = 1 / np.arange(1, n_levels + 1)
        word = pd.Categorical(rng.choice(n_levels, n, p=chance / chance.sum()))
        y = (rng.random((n, m)) < 20 / n) * rng.exponential(size=(n, m))
        return y, {"word": word, "size": rng.lognormal(size=n)}, {"cv": "shuffled"}

    return draw


def clustered(count, rows, q, uneven=0.0, paired=False, width=2):
    """Features of subjects and of rows, on which each subject has a slope of its own."""

    def draw(rng, m):
        sizes = np.maximum(rows * rng.lognormal(0, uneven, count), 2).astype(int)
        who = rng.permutation(np.repeat(np.arange(count), sizes))
        x = np.hstack([rng.normal(size=(count, q))[who], rng.normal(size=(len(who), width))])
        y = rng.normal(size=(count, m))[who] + rng.normal(size=(len(who), m))
        y += 0.5 * rng.normal(size=(count, m))[who] * x[:, -1:]
        if paired:
            return y, x[:, q:], {"subjects": who, "covariates": pd.Series(who, dtype="category")}
        return y, x, {"groups": ["subjects'"] * q + ["rows'"] * width, "subjects": who}

    return draw


def series(n, phi, q):
    def draw(rng, m):
        x, y = np.hsplit(oracles.ar1(rng, n, q + m, phi), [q])
        return y, x, {"groups": np.arange(q) % 2, "cv": "blocked"}

    return draw


def nested(count, n, uneven):
    """A sham condition of samples that do differ. Only its own test is a null."""

    def draw(rng, m):
        chance = rng.lognormal(0, uneven, count)
        sample = np.append(np.arange(count), rng.choice(count, n, p=chance / chance.sum()))
        y = rng.normal(size=(count, m))[sample] + rng.normal(size=(len(sample), m))
        x = {"sham": sample % 2 == 0, "sample": pd.Categorical(sample)}
        return y, x, {"cv": "shuffled"}

    return draw


def tokens_in_passages(n, n_levels, count):
    def draw(rng, m):
        y, x, _ = sparse(n, n_levels)(rng, m)
        passage = np.arange(n) * count // n
        return (
            rng.normal(size=(count, m))[passage] + rng.normal(size=y.shape),
            x,
            {"subjects": passage},
        )

    return draw


NULLS = {
    "Gaussian; n = 600, 3 + 20 + 100 columns": independent(600, [3, 20, 100], "Gaussian"),
    "Gaussian; n = 14, 1 + 2 columns": independent(14, [1, 2], "Gaussian"),
    "heteroscedastic; n = 400, 1 + 10 + 30": independent(400, [1, 10, 30], "heteroscedastic"),
    "heteroscedastic; n = 60, 1 + 3": independent(60, [1, 3], "heteroscedastic"),
    "jointly t5; n = 400, 30 + 60": independent(400, [30, 60], "jointly t5"),
    "jointly t5; n = 1,000, 50 + 200": independent(1000, [50, 200], "jointly t5"),
    "lognormal weights; n = 500, 2 + 10": independent(500, [2, 10], "weighted"),
    "lognormal weights; n = 900, 3 + 18": independent(900, [3, 18], "weighted"),
    "sparse targets; n = 2,000, 100 Zipf levels": sparse(2000, 100),
    "sparse targets; n = 3,000, 600 Zipf levels": sparse(3000, 600),
    "8 subjects": clustered(8, 40, 2),
    "12 uneven subjects": clustered(12, 30, 3, 0.8),
    "20 subjects": clustered(20, 20, 5),
    "30 uneven subjects": clustered(30, 15, 6, 0.8),
    "100 uneven subjects": clustered(100, 6, 30, 0.5),
    "45 subjects; 15 of their columns, 80 of the rows'": clustered(45, 25, 15, width=80),
    "10 subjects, also covariates": clustered(10, 8, 0, paired=True),
    "80 subjects, also covariates": clustered(80, 3, 0, paired=True),
    "400 Zipf levels in 40 passages": tokens_in_passages(3000, 400, 40),
    "AR(1) at 0.6; n = 400, 6 columns": series(400, 0.6, 6),
    "AR(1) at 0.9; n = 1,500, 10 columns": series(1500, 0.9, 10),
    "nested in 6 samples": nested(6, 900, 0),
    "nested in 16 uneven samples": nested(16, 900, 0.8),
    "nested in 400 uneven samples": nested(400, 3000, 1),
}


# The rules were shaped on the designs above. These were first run once they were fixed.
FRESH = {
    "Gaussian; n = 430, 2 + 11 + 80 columns": independent(430, [2, 11, 80], "Gaussian"),
    "heteroscedastic; n = 90, 2 + 8": independent(90, [2, 8], "heteroscedastic"),
    "heteroscedastic; n = 1,100, 1 + 36": independent(1100, [1, 36], "heteroscedastic"),
    "jointly t5; n = 650, 5 + 16": independent(650, [5, 16], "jointly t5"),
    "jointly t5; n = 300, 22 + 40": independent(300, [22, 40], "jointly t5"),
    "jointly t5; n = 1,200, 45 + 170": independent(1200, [45, 170], "jointly t5"),
    "lognormal weights; n = 1,100, 6 + 40": independent(1100, [6, 40], "weighted"),
    "lognormal weights; n = 180, 1 + 7": independent(180, [1, 7], "weighted"),
    "sparse targets; n = 1,700, 70 Zipf levels": sparse(1700, 70),
    "8 uneven subjects": clustered(8, 50, 1, 0.7),
    "15 subjects": clustered(15, 12, 3),
    "26 uneven subjects": clustered(26, 20, 3, 0.9),
    "90 subjects; 12 of their columns, 16 of the rows'": clustered(90, 7, 12, 0.3, width=16),
    "45 subjects, also covariates": clustered(45, 5, 0, paired=True),
    "550 Zipf levels in 70 passages": tokens_in_passages(3500, 550, 70),
    "AR(1) at 0.75; n = 600, 8 columns": series(600, 0.75, 8),
    "AR(1) at 0.93; n = 3,000, 12 columns": series(3000, 0.93, 12),
    "nested in 12 uneven samples": nested(12, 1600, 0.7),
}


def null_trial(draw, seed, m=400):
    """The p-values of each direction and of the totals, and which directions get a name."""
    y, x, options = draw(np.random.default_rng(seed), m)
    ds = fvax.decompose(y, x, directions="axes", seed=seed, **options)
    if options.get("cv") != "blocked":  # names read held-out figures only on blocks
        ds = ds.drop_vars([name for name in ds if name.endswith(("_cv", "_fold"))])
    ds = ds.compute()
    named = fvax.names(ds).values
    if "sham" in ds.group:
        ds = ds.sel(group=["sham"])
        return ds.alone_p.values, ds.global_alone_p.values, ["sham" in name for name in named]
    p = np.column_stack([ds.r2_p, ds.alone_p, ds.unique_p])
    totals = np.hstack([ds.rho_p, ds.global_alone_p, ds.global_unique_p])
    return p, totals, [name != "unexplained" and "covariates" not in name for name in named]


def level(draw, seeds):
    p, totals, named = map(np.array, zip(*(null_trial(draw, seed) for seed in seeds), strict=True))
    return {
        "worst test, at 5%": (p < 0.05).mean((0, 1)).max(),
        "at 0.1%, per mille": 1000 * (p < 0.001).mean((0, 1)).max(),
        "totals, at 5%": (totals < 0.05).mean(),
        "NaN": np.isnan(p).mean(),
        "named": named.mean(),
    }


def power(seed, n, widths, m=2000):
    """On Gaussian rows, where the F test's is about a half: the last group's, and that test's."""
    rng, w, q = np.random.default_rng(seed), widths[-1], sum(widths)
    x = rng.normal(size=(n, q))
    size = np.sqrt((stats.chi2.isf(0.05, w) - w + 1) / (n - q) / w)
    y = x[:, -w:] @ rng.choice([-size, size], (w, m)) + rng.normal(size=(n, m))
    groups = np.repeat(np.arange(len(widths)), widths)
    ds = fvax.decompose(y, x, groups, directions="axes", cv="shuffled")
    ds = ds[["unique", "unique_p", "noise"]].isel(group=-1).compute()
    by_f = stats.f.sf(ds.unique / w / ds.noise * (n - 1 - q), w, n - 1 - q)
    return {"fvax": (ds.unique_p < 0.05).mean().item(), "F test": (by_f < 0.05).mean()}


def main(first_seed=7000, n_seeds=25):
    warnings.simplefilter("ignore", fvax.FvaxWarning)
    dask.config.set(scheduler="synchronous")
    fvax.set_progress(False)
    seeds = range(first_seed, first_seed + n_seeds)
    levels = {name: level(draw, seeds) for name, draw in FRESH.items()}
    table(pd.DataFrame(levels).T.rename_axis("design"))
    shapes = [
        (15, [1, 2]),
        (24, [1, 1]),
        (24, [1, 3]),
        (60, [5, 3]),
        (150, [10, 2]),
        (500, [5, 1]),
        (800, [210, 30]),
    ]
    powers = {
        f"{n}; {widths[1]} after {widths[0]}": pd.DataFrame(
            power(s, n, widths) for s in seeds[:5]
        ).mean()
        for n, widths in shapes
    }
    table(pd.DataFrame(powers).T.rename_axis("rows; columns"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
