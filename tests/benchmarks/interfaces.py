"""Every public function, through each way in, on sizes that no other benchmark uses."""

import io
import time
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import xarray as xr

import fvax
from tests.benchmarks.harness import seconds

# Rows, latent columns and raw features: tiny, usual, each of those ten times over, and large.
SIZES = [
    (60, 3, 6),
    (3000, 24, 48),
    (30_000, 24, 48),
    (3000, 240, 48),
    (3000, 24, 480),
    (150_000, 96, 72),
]

WAYS_IN = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "NumPy": lambda frame: frame.to_numpy(),
    "xarray": lambda frame: xr.DataArray(frame, dims=("sample", "column")),
    "dask array": lambda frame: da.from_array(frame.to_numpy(), (50_000, -1)),
    "dask frame": lambda frame: dd.from_pandas(frame, chunksize=50_000),
}


def tables(n, d, q):
    """Skewed measurements, with a third of the columns coded labels, in six groups."""
    rng = np.random.default_rng(7)
    x = np.exp(0.5 * (rng.normal(size=(n, q)) + rng.normal(size=(n, 1))))
    x[:, : q // 3] = x[:, : q // 3] > 1.5
    y = np.tanh(x @ rng.normal(size=(q, d)) / q) + 0.1 * rng.normal(size=(n, d))
    groups = [f"g{6 * j // q}" for j in range(q)]
    return pd.DataFrame(y).add_prefix("z"), pd.DataFrame(x).add_prefix("x"), groups


def analyses(y, x, groups):
    return {
        "decompose": lambda: fvax.compute(fvax.decompose(y, x, groups)),
        "ladder": lambda: fvax.compute(fvax.ladder(y, x, groups, levels=(1, 2, 4))),
        "ceilings": lambda: fvax.compute(fvax.ceilings(y, x, groups)),
        "contributions": lambda: fvax.compute(fvax.contributions(y, x, groups)),
        "encode_features": lambda: fvax.encode_features(x),
        "expand_features": lambda: fvax.expand_features(x),
    }


def presentations(y, x, groups):
    ds, by_name = fvax.decompose(y, x, groups).compute(), dict(zip(x, groups, strict=True))
    hierarchy = [int(group[1]) for group in groups]
    return {
        "`regroup`": lambda: fvax.regroup(ds, ["g0", "g2", "g4"]),
        "`names`": lambda: fvax.names(ds),
        "`plot.budget`, to PNG": lambda: fvax.plot.budget(ds).savefig(io.BytesIO()),
        "`explore`, on a result": lambda: fvax.explore(ds).close(),
        "`direction_r2`": lambda: fvax.direction_r2(y, x),
        "`FeatureGroundedDecomposition.shap`": lambda: fvax.FeatureGroundedDecomposition(
            y, x, by_name
        ).shap(),
        "`capacity_ladder`": lambda: fvax.capacity_ladder(y, x, levels=(1, 2, 4)),
        "`contrib_concat`": lambda: fvax.contrib_concat(x.to_numpy(), y.to_numpy(), hierarchy),
    }


def main(sizes=SIZES):
    warnings.simplefilter("ignore", fvax.FvaxWarning)
    fvax.set_progress(False)
    taken = {}
    for size in sizes:
        y, x, groups = tables(*size)
        work = {
            f"`{name}`, {way}": call
            for way, convert in WAYS_IN.items()
            for name, call in analyses(convert(y), convert(x), groups).items()
        }
        for name, call in (dict(sorted(work.items())) | presentations(y, x, groups)).items():
            first = seconds(call, 1, time.perf_counter)
            again = (
                seconds(call, 1, time.perf_counter) if first < 0.3 or size == sizes[0] else first
            )
            taken.setdefault(name, []).append(min(first, again))
    print(
        "| Milliseconds at n, d, q | " + " | ".join(f"{n:,}, {d}, {q}" for n, d, q in sizes) + " |"
    )
    print("|---" * (len(sizes) + 1) + "|")
    for name, row in taken.items():
        print(f"| {name} | " + " | ".join(f"{1e3 * each:,.0f}" for each in row) + " |")


if __name__ == "__main__":
    main()
