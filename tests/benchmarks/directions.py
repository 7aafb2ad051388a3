"""Aligned and leading directions, and maps of rows: `python -m tests.benchmarks.directions`."""

import dask
import dask.array as da
import numpy as np

import fvax
from tests.benchmarks.baselines import one_pass, workload
from tests.benchmarks.harness import costs, heading, peak_gigabytes, seconds

WIDTHS = [5] * 10


def fitting(data, directions, names=None):
    def work():
        ds = fvax.decompose(*data, directions=directions)
        return (ds[names] if names else ds).compute()

    return seconds(work, 2)


def finding():
    data = workload(50_000, 768, WIDTHS)
    principal = fitting(data, "pca")
    costs('"aligned"; 50,000 x 768', fitting(data, "aligned"), '"pca"', principal, 1.5, 1)
    costs('"unexplained"; the same', fitting(data, "unexplained"), '"pca"', principal)
    data = workload(20_000, 2560, WIDTHS)
    least = seconds(lambda: one_pass(*data[:2]), 2)
    for what, names in (("whole Dataset", None), ("`share` and `rho`", ["share", "rho"])):
        ours = fitting(data, 50, names)
        costs(f"`directions=50`, {what}; 20,000 x 2,560", ours, "`one_pass`", least, 0.7, 0.25)


def mapping(n=1_000_000):
    for d in (64, 384):
        latent, features, labels = workload(20_000, d, WIDTHS)
        ds = fvax.decompose(latent, features, labels, directions=min(d, 50)).compute()
        rows = da.concatenate([da.from_array(latent)] * (n // len(latent)))
        for name, lazy, matrix in (
            ("transform", fvax.transform(ds, rows), ds.loading.values.T),
            ("erase", fvax.erase(ds, rows, "0"), np.eye(d)),
        ):
            bare = rows.map_blocks(np.matmul, matrix, chunks=(len(latent), matrix.shape[1]))
            ours, theirs = (
                seconds(own.map_blocks(lambda block: block[:1].copy(), dtype=float).compute, 3)
                for own in (lazy.data, bare)
            )
            costs(f"`{name}`; {n:,} lazy rows x {d}", ours, "the bare product", theirs, 1.5, 1.1)


def memory():
    peak = peak_gigabytes(
        """
import dask.array as da, fvax
rng = da.random.default_rng(0)
latent, features = (rng.random((1_000_000, d), chunks=(10_000, -1)) for d in (384, 6))
ds = fvax.decompose(latent, features, directions="aligned").compute()
fvax.erase(ds, latent, "0").mean("sample").compute(), fvax.extremes(ds, latent).compute()
"""
    )
    print(
        f"\nAligned directions, erasure and extremes of 3.1 GB of lazy rows peak at {peak:.2f} GB."
    )


def main():
    heading("Directions")
    with dask.config.set(scheduler="synchronous"):
        finding()
        mapping()
    memory()


if __name__ == "__main__":
    main()
