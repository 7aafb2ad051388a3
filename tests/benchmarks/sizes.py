"""Wide and sparse latents, against the least that any budget needs."""

import numpy as np
from scipy.sparse import csr_array

import fvax
from tests.benchmarks.baselines import one_pass
from tests.benchmarks.harness import costs, heading, peak_gigabytes, seconds


def dense(n, d, n_groups=10):
    """Float32 codes, made a few rows at a time, and groups of 5 features."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n, 5 * n_groups))
    mix = rng.normal(size=(features.shape[1], d)).astype(np.float32) / 10
    latent = rng.standard_normal((n, d), np.float32)
    for start in range(0, n, 1000):
        latent[start : start + 1000] += features[start : start + 1000].astype(np.float32) @ mix
    return latent, features, np.arange(features.shape[1]) // 5


def sparse(n, d, density=0.03):
    """Counts in random places, and 6 groups of 5 features."""
    rng = np.random.default_rng(0)
    starts = range(0, n, 1000)
    found = [np.nonzero(rng.random((1000, d), np.float32) < density) for _ in starts]
    columns = np.concatenate([own for _, own in found]).astype(np.int32)
    ends = np.concatenate([np.bincount(own, minlength=1000) for own, _ in found]).cumsum()
    counts = rng.integers(1, 9, len(columns), np.int8).astype(np.float32)
    latent = csr_array((counts, columns, np.append(0, ends).astype(np.int32)), (n, d))
    return latent, rng.normal(size=(n, 30)), np.arange(30) // 5


def main():
    heading("Sizes")
    for n, d, floor in ((50_000, 768, 3), (20_000, 2560, 2.5)):
        data = dense(n, d)
        ours = seconds(lambda data=data: fvax.decompose(*data).compute(), 2)
        least = seconds(lambda data=data: one_pass(*data[:2]), 2)
        costs(f"{n:,} x {d:,} float32; whole Dataset", ours, "`one_pass`", least, floor, 1.3)
    data = sparse(50_000, 20_000)
    wanted = ["share_adj", "r2_cv"]
    ours = seconds(lambda: fvax.decompose(*data, directions="axes")[wanted].compute(), 2)
    least = seconds(lambda: one_pass(*data[:2], principal=False), 2)
    costs("50,000 x 20,000 sparse at 3%; `share_adj`, `r2_cv`", ours, "`one_pass`", least, 10, 3)
    make = "import fvax; from tests.benchmarks.sizes import dense; data = dense(20_000, 2560)\n"
    beyond = peak_gigabytes(make + "fvax.decompose(*data).compute()") - peak_gigabytes(make)
    print(f"\n20,000 x 2,560 takes {beyond:.2f} GB beyond the input; the floor is 1.2.")


if __name__ == "__main__":
    main()
