"""Many rows, many groups, many encoders and many workers."""

import tempfile
import time

import dask
import dask.array as da
import numpy as np
import xarray as xr
from distributed import Client, LocalCluster

import fvax
from tests.benchmarks.baselines import workload
from tests.benchmarks.harness import costs, faster, heading, peak_gigabytes, seconds

Q, D, CHUNK = 256, 64, 50_000
LABELS = np.arange(Q) // 32


def generated(n):
    """Lazy (latent, features), made a chunk at a time."""
    rng = da.random.default_rng(0)
    features = rng.random((n, Q), chunks=(CHUNK, -1))
    return features[:, ::4] + rng.random((n, D), chunks=(CHUNK, -1)), features


def one_gram(latent, features):
    def gram(*blocks):
        rows = np.hstack(blocks, dtype=np.float64)
        return rows.T @ rows

    chunks = zip(features.to_delayed().ravel(), latent.to_delayed().ravel(), strict=True)
    return dask.delayed(sum)([dask.delayed(gram)(*pair) for pair in chunks]).compute()


def rows():
    with tempfile.TemporaryDirectory() as folder:
        latent, features = generated(1_000_000)
        data = {"z": (("sample", "latent"), latent), "x": (("sample", "feature"), features)}
        xr.Dataset(data).to_zarr(folder, mode="w", consolidated=False)
        stored = xr.open_zarr(folder, consolidated=False)
        limit = seconds(lambda: one_gram(stored.z.data, stored.x.data), 2)
        against = "read, and one Gram matrix"
        whole = seconds(lambda: fvax.decompose(stored.z, stored.x, LABELS).compute(), 2)
        costs("1,000,000 x 64, q = 256, from zarr; whole Dataset", whole, against, limit, 1.5, 1.1)
        given = seconds(
            lambda: fvax.decompose(stored.z, stored.x, LABELS, cv="shuffled").compute(), 2
        )
        costs('the same, with `cv="shuffled"`', given, against, limit, 1.5, 1.1)
        more = seconds(
            lambda: fvax.decompose(stored.z, stored.x, LABELS, n_bootstrap=200).compute(), 2
        )
        costs("the same, with 200 replicates", more, against, limit, 4, 2)
    small, large = (
        seconds(lambda n=n: fvax.decompose(*generated(n), LABELS, n_bootstrap=200).compute(), 1)
        for n in (1_000_000, 10_000_000)
    )
    costs("the same, 10,000,000 rows, generated", large, "1,000,000 rows, generated", small, 11)


def memory():
    print()
    for count in (0, 200):
        peak = peak_gigabytes(
            "import fvax; from tests.benchmarks.scale import LABELS, generated\n"
            f"fvax.decompose(*generated(10_000_000), LABELS, n_bootstrap={count}).compute()"
        )
        print(
            f"Peak memory, 10,000,000 rows, {count} replicates: {peak:.2f} GB (floor 3, goal 1.5)."
        )


def groups():
    """ls-spa gets its best sampler, and the most samples at which it is still the less accurate."""
    from ls_spa import ls_spa

    latent, features, labels = workload(10_000, 32, [1] * 100)
    latent, features = latent - latent.mean(0), features - features.mean(0)

    def ours(targets, **options):
        return fvax.decompose(targets, features, labels, directions="axes", **options).share.values

    def theirs(count):
        y = latent[:, 0]
        options = {"perms": "argsort", "tolerance": 0, "batch_size": count, "max_samples": count}
        return ls_spa(features, features, y, y, **options).attribution

    truth = ours(latent[:, :1], tolerance=1e-5, seed=99)[0]
    for targets, floor, goal in [(latent[:, :1], 5, 20), (latent, 50, 200)]:
        error, count = np.linalg.norm(ours(targets)[0] - truth), 64
        while np.linalg.norm(theirs(2 * count) - truth) > error:
            count *= 2
        peer = targets.shape[1] * seconds(lambda count=count: theirs(count), 1)
        taken = seconds(lambda targets=targets: ours(targets), 3)
        work = f"100 groups of 1, n = 10,000, {targets.shape[1]} target(s)"
        faster(work, taken, f"`ls-spa`, {count:,} samples a target", peer, floor, goal)


def encoders():
    codes, features, labels = workload(5000, 12 * 64, [20] * 12)
    latent = xr.DataArray(codes.reshape(-1, 12, 64), dims=("sample", "layer", "latent"))
    together = seconds(lambda: fvax.decompose(latent, features, labels).compute(), 3)
    apart = seconds(
        lambda: [fvax.decompose(latent[:, k], features, labels).compute() for k in range(12)], 3
    )
    faster("12 layers of 64, 12 groups of 20; whole Dataset", together, "12 calls", apart, 1.5, 3)


def workers():
    data, taken = workload(5000, 32, [20] * 12), []
    for count in (2, 1):
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(n_workers=count, **options) as cluster, Client(cluster):
            work = lambda: fvax.compute(fvax.decompose(*data, n_bootstrap=200).share_ci)  # noqa: E731
            taken.append(seconds(work, 3, time.perf_counter))
    faster(
        "200 replicates of shares, 2 workers, by the clock",
        taken[0],
        "1 worker",
        taken[1],
        1.6,
        1.9,
    )


def standard_errors():
    data = workload(2000, 32, [1] * 16)
    exact = fvax.decompose(*data).share.values
    runs = [
        fvax.decompose(*data, shapley="sampled", seed=s)[["share", "share_se"]].compute()
        for s in range(10)
    ]
    z = np.array([(run.share - exact) / run.share_se for run in runs])
    print(
        f"At 16 groups, sampled shares are {z.std():.2f} standard errors (rms) from exact, "
        f"and {(abs(z) < 2).mean():.1%} lie within two."
    )


def main():
    heading("Scale")
    for part in (rows, groups, encoders, workers, memory, standard_errors):
        part()


if __name__ == "__main__":
    main()
