"""Do intervals cover, do names stay off noise, and do dependent rows stay honest?

No constant was set on the designs and seeds that `main` reports. Keep it so: tune on others.
"""

import itertools
import warnings

import dask
import numpy as np
import pandas as pd

import fvax
from tests import oracles

D = 32
SHAPES = [(600, 120), (300, 16), (120, 40)]
TRUTHS = [0, 0.2, 0.7]
DATA = ["Gaussian", "skewed", "binary features", "jointly t7"]
UNEVEN = [
    "25 equal subjects",
    "60 subjects of exponential sizes",
    "gamma weights",
    "AR(1) at 0.7",
]
GROUPS = ["strong", "weak", "noise"]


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
    if data == "skewed":
        x, noise = (rng.exponential(size=part.shape) for part in (x, noise))
    elif data == "binary features":
        x = (x > 0.8416) / 0.4
    elif data.startswith("jointly t"):
        df = int(data[-1])
        spread = np.sqrt((df - 2) / rng.chisquare(df, (n, 1)))
        x, noise = x * spread, noise * spread
    y, labels, shares = known_truth(rng, x, noise, r2)
    ds = fvax.decompose(y, x, labels, directions="axes", n_bootstrap=50, seed=seed)
    ds = ds.drop_vars([name for name in ds if name.endswith(("_cv", "_fold"))]).compute()
    named = fvax.names(ds).values
    return coverage(ds, shares) | {
        "width": np.diff(ds.r2_ci).mean(),
        "lower bound > 0": (ds.r2_ci.values[:, 0] > 0).mean(),
        "named": (named != "unexplained").mean(),
        "named by noise": np.mean(["noise" in name for name in named]),
        "adjusted less true": ds.rho_adj.item() - r2,
    }


def uneven_trial(seed, design, r2, n=500, q=16):
    """Coverage where the units are few, unequal or not quite independent."""
    rng = np.random.default_rng(seed)
    rows, options = rng.normal(size=(n, q + D)), {}
    if "subjects" in design:
        count = int(design.split()[0])
        draw = {"lognormal": rng.lognormal, "exponential": rng.exponential}
        sizes = next((own(size=count) for name, own in draw.items() if name in design), None)
        options["subjects"] = np.arange(n) % count
        if sizes is not None:
            options["subjects"] = rng.choice(count, n, p=sizes / sizes.sum())
        rows = 0.6 * rows + 0.8 * rng.normal(size=(count, q + D))[options["subjects"]]
    elif "weights" in design:
        options["weights"] = rng.gamma(0.7, size=n)
    else:
        rows = oracles.ar1(rng, n, q + D, 0.7)
    y, labels, shares = known_truth(rng, rows[:, :q], rows[:, q:], r2)
    ds = fvax.decompose(y, rows[:, :q], labels, directions="axes", n_bootstrap=50, **options)
    ds = ds[["r2_ci", "share_ci", "rho_ci", "global_share_ci", "rho_adj"]].compute()
    return coverage(ds, shares) | {"adjusted less true": ds.rho_adj.item() - r2}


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
            "unit found": ds.resampling_unit.item() != "row",
            "intervals NaN": ds.r2_ci.isnull().values.mean(),
            "lower bound > 0": (ds.r2_ci.values[:, 0] > 0).mean(),
            "named": (fvax.names(ds).values != "unexplained").mean(),
        }


def table(frame):
    frame = frame.reset_index()
    print("\n| " + " | ".join(frame.columns) + " |\n" + "|---" * frame.shape[1] + "|")
    for row in frame.itertuples(index=False):
        print("| " + " | ".join(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row) + " |")


def on_dependent_rows(seeds):
    rows = pd.DataFrame(row for seed in seeds for row in dependent_trial(seed))
    table(rows.groupby("design", sort=False).mean())


def on_uneven_units(seeds):
    trials = pd.DataFrame(
        {"design": design, "true R²": str(r2)} | uneven_trial(seed, design, r2)
        for design, r2, seed in itertools.product(UNEVEN, (0, 0.4), seeds)
    )
    table(trials.groupby(["design", "true R²"], sort=False).mean())


def on_independent_rows(seeds):
    trials = pd.DataFrame(
        {"n, q": f"{n}, {q}", "true R²": str(r2), "data": data}
        | interval_trial(seed, n, q, r2, data)
        for (n, q), r2, data, seed in itertools.product(SHAPES, TRUTHS, DATA, seeds)
    )
    means = trials.groupby(["n, q", "true R²", "data"], sort=False).mean().astype(float)
    summary = means.loc[:, :"global shares"].groupby(level=[0, 1], sort=False).min()
    table(summary.assign(width=means["width"].xs("Gaussian", level="data")))
    on_noise = means.xs("0", level="true R²")[["lower bound > 0", "named"]]
    table(on_noise.groupby("data", sort=False).max())
    print(f"\nMost named by the noise group, in any cell: {means['named by noise'].max():.1%}")


def main(parts=(on_independent_rows, on_uneven_units, on_dependent_rows)):
    warnings.simplefilter("ignore", fvax.FvaxWarning)
    dask.config.set(scheduler="synchronous")
    fvax.set_progress(False)
    for part in parts:
        part(range(8000, 8030))


if __name__ == "__main__":
    main()
