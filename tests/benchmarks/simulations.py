"""Do intervals cover, do names stay off noise, and do dependent rows stay honest?"""

import itertools
import warnings

import dask
import numpy as np
import pandas as pd

import fvax
from tests import oracles

D = 32
SHAPES = [(800, 240), (500, 20), (150, 60)]
TRUTHS = [0, 0.1, 0.5, 0.9]
DATA = ["Gaussian", "t5", "heteroscedastic", "jointly t8"]
UNEVEN = ["40 subjects of lognormal sizes", "lognormal weights", "AR(1) at 0.9"]
GROUPS = ["strong", "weak", "noise"]
# Gaussian widths of the plain delete-a-tenth jackknife, and of the narrowest valid method known.
RECIPE = [[0.100, 0.186, 0.139, 0.032], [0.037, 0.120, 0.131, 0.035], [0.300, 0.373, 0.372, 0.083]]
NARROWEST = [
    [0.069, 0.136, 0.118, 0.030],
    [0.042, 0.108, 0.127, 0.035],
    [0.200, 0.279, 0.305, 0.084],
]


def known_truth(rng, x, noise, r2):
    """Axes with shares of 2/3 and 1/3 of `r2`; a noise group is three quarters of the bank."""
    q = x.shape[1]
    labels = np.repeat(GROUPS, [q // 8, q // 4 - q // 8, q - q // 4])
    shares = r2 * np.array([2 / 3, 1 / 3, 0])
    y = noise * np.sqrt(1 - r2)
    for group, share in zip(GROUPS, shares, strict=True):
        slopes = rng.normal(size=((labels == group).sum(), D))
        y += x[:, labels == group] @ (slopes / np.linalg.norm(slopes, axis=0)) * np.sqrt(share)
    return y, labels, shares


def coverage(ds, shares):
    """How often each kind of interval holds its true value; NaN where there is no interval."""

    def covers(bounds, truth):
        lower, upper = np.moveaxis(bounds.values, -1, 0)
        return np.where(np.isnan(lower), np.nan, (lower <= truth) & (truth <= upper))

    return {
        "R²": covers(ds.r2_ci, shares.sum()).mean(),
        **dict(zip(GROUPS, covers(ds.share_ci, shares).mean(0), strict=True)),
        "rho": covers(ds.rho_ci, shares.sum()).mean(),
        "global shares": covers(ds.global_share_ci, shares).mean(),
    }


def interval_trial(seed, n, q, r2, data):
    """Independent rows: coverage, the width for R², and false findings."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(n, q)), rng.normal(size=(n, D))
    if data == "t5":
        x, noise = (rng.standard_t(5, part.shape) * np.sqrt(3 / 5) for part in (x, noise))
    elif data == "heteroscedastic":
        noise *= np.sqrt((1 + x[:, :1] ** 2) / 2)
    elif data == "jointly t8":
        x, noise = np.hsplit(np.hstack([x, noise]) * np.sqrt(6 / rng.chisquare(8, (n, 1))), [q])
    y, labels, shares = known_truth(rng, x, noise, r2)
    ds = fvax.decompose(y, x, labels, directions="axes", n_bootstrap=50, seed=seed).compute()
    named = fvax.names(ds).values
    return coverage(ds, shares) | {
        "width": np.diff(ds.r2_ci).mean(),
        "lower bound > 0": (ds.r2_ci.values[:, 0] > 0).mean(),
        "named": (named != "unexplained").mean(),
        "named by noise": np.mean(["noise" in name for name in named]),
    }


def uneven_trial(seed, design, r2, n=500, q=16):
    """Coverage where the units are few, unequal or not quite independent."""
    rng = np.random.default_rng(seed)
    rows, options = rng.normal(size=(n, q + D)), {}
    if design == UNEVEN[0]:
        sizes = rng.lognormal(size=40)
        options["subjects"] = rng.choice(40, n, p=sizes / sizes.sum())
        rows = 0.6 * rows + 0.8 * rng.normal(size=(40, q + D))[options["subjects"]]
    elif design == UNEVEN[1]:
        options["weights"] = rng.lognormal(size=n)
    else:
        rows = oracles.ar1(rng, n, q + D, 0.9)
    y, labels, shares = known_truth(rng, rows[:, :q], rows[:, q:], r2)
    ds = fvax.decompose(y, rows[:, :q], labels, directions="axes", n_bootstrap=50, **options)
    return coverage(ds[["r2_ci", "share_ci", "rho_ci", "global_share_ci"]].compute(), shares)


def dependent_designs(rng):
    """Unrelated codes and features: name -> (latent, features, options)."""
    series = oracles.ar1(rng, 1000, D + 30)
    designs = {"AR(1) at 0.99, n = 1,000, q = 30": (series[:, :D], series[:, D:], {})}
    for count, rows, q in [(100, 10, 30), (80, 10, 20), (80, 10, 60), (20, 40, 19)]:
        y, x, _ = oracles.repeated_measures(rng, [rows] * count, q, within=0.5)
        designs[f"{count} subjects of {rows} rows, q = {q}"] = y, x, {}
    y, x, subjects = oracles.repeated_measures(rng, rng.integers(4, 17, 80), 20, within=0.5)
    order = rng.permutation(len(y))
    designs["80 unequal subjects, mixed, `subjects=`"] = (
        y[order],
        x[order],
        {"subjects": subjects[order]},
    )
    noise = rng.normal(size=(800, D + 20))
    designs["noise, lognormal `weights=`"] = (
        noise[:, :D],
        noise[:, D:],
        {"weights": rng.lognormal(size=800)},
    )
    return designs


def dependent_trial(seed):
    for name, (y, x, options) in dependent_designs(np.random.default_rng(seed)).items():
        groups = np.arange(x.shape[1]) % 2
        ds = fvax.decompose(y, x, groups, n_bootstrap=50, seed=seed, **options).compute()
        yield {
            "design": name,
            **{total: ds[total].item() for total in ("rho", "null_r2", "rho_adj", "rho_cv")},
            "blocked": ds.resampling_unit.item() == "block",
            "intervals NaN": ds.r2_ci.isnull().values.mean(),
            "lower bound > 0": (ds.r2_ci.values[:, 0] > 0).mean(),
            "named": (fvax.names(ds).values != "unexplained").mean(),
        }


def sorted_trial(seed):
    """Independent rows sorted by a class: the change in rho_cv, and whether they were blocked."""
    rng = np.random.default_rng(seed)
    code = np.sort(rng.integers(10, size=800))
    y = rng.normal(size=(10, D))[code] + rng.normal(size=(800, D))
    x = np.column_stack([np.eye(10)[code, 1:], rng.normal(size=(800, 20))])
    mixed, groups = rng.permutation(800), [0] * 29
    ds = fvax.decompose(y, x, groups)[["rho_cv", "resampling_unit"]].compute()
    change = ds.rho_cv.item() - fvax.decompose(y[mixed], x[mixed], groups).rho_cv.values
    return abs(change), ds.resampling_unit.item() == "block"


def table(frame):
    frame = frame.reset_index()
    print("\n| " + " | ".join(frame.columns) + " |\n" + "|---" * frame.shape[1] + "|")
    for row in frame.itertuples(index=False):
        print("| " + " | ".join(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row) + " |")


def main(n_seeds=50):
    warnings.simplefilter("ignore", fvax.FvaxWarning)
    dask.config.set(scheduler="synchronous")
    fvax.set_progress(False)
    seeds = range(n_seeds)
    rows = pd.DataFrame(row for seed in seeds for row in dependent_trial(seed))
    table(rows.groupby("design", sort=False).mean())
    change, blocked = np.mean([sorted_trial(seed) for seed in seeds], axis=0)
    print(
        f"\nSorted by class: rho_cv moves by {change:.4f}; blocks taken in {blocked:.0%} of trials."
    )

    uneven = pd.DataFrame(
        {"design": design, "true R²": str(r2)} | uneven_trial(seed, design, r2)
        for design, r2, seed in itertools.product(UNEVEN, (0, 0.5), seeds)
    )
    table(uneven.groupby(["design", "true R²"], sort=False).mean())

    cells = itertools.product(SHAPES, TRUTHS, DATA, seeds)
    trials = pd.DataFrame(
        {"n, q": f"{n}, {q}", "true R²": str(r2), "data": data}
        | interval_trial(seed, n, q, r2, data)
        for (n, q), r2, data, seed in cells
    )
    means = trials.groupby(["n, q", "true R²", "data"], sort=False).mean().astype(float)
    summary = means.loc[:, :"global shares"].groupby(level=[0, 1], sort=False).min()
    summary["width"] = means["width"].xs("Gaussian", level="data")
    table(summary.assign(recipe=np.ravel(RECIPE), narrowest=np.ravel(NARROWEST)))
    table(means.xs("0", level="true R²")[["lower bound > 0", "named"]])
    print(f"\nMost named by the noise group, in any cell: {means['named by noise'].max():.1%}")


if __name__ == "__main__":
    main()
