"""`decompose` in memory: shares, held-out shares and intervals, against the obvious methods."""

import multiprocessing
import os
import subprocess
import sys
import time

import dask
import numpy as np
import pandas as pd

import fvax
from tests.benchmarks import baselines
from tests.benchmarks.harness import costs, faster, heading, peak_gigabytes, seconds


def ours(data, variables=None, repeats=7, clock=time.process_time, **options):
    def work():
        ds = fvax.decompose(*data, **options)
        (ds if variables is None else ds[variables]).compute()

    return seconds(work, repeats, clock)


def shares():
    heading("Shares")
    data = baselines.workload(800, 32, [30] * 8)
    direct = seconds(lambda: baselines.direct_fit(*data), 2)
    size = "800 x 32, 8 groups of 30"
    faster(f"{size}; whole Dataset", ours(data, repeats=15), "`direct_fit`", direct, 6, 15)
    three = ours(data, ["share", "johnson", "r2_cv"], 15)
    faster("the same; `share`, `johnson`, `r2_cv`", three, "`direct_fit`", direct, 10, 30)
    both = ours(data, ["share", "johnson"], 15)
    faster("the same; `share`, `johnson`", both, "`direct_fit`", direct, 35, 100)
    for n, width, count, floor, goal in [(5000, 20, 12, 4, 10), (2000, 1, 15, 25, 100)]:
        other = baselines.workload(n, 32, [width] * count)
        loop = seconds(lambda other=other: baselines.cholesky_loop(*other), 2)
        work = f"{n:,} x 32, {count} groups of {width}; `share`"
        faster(work, ours(other, ["share"], 15), "`cholesky_loop`", loop, floor, goal)
    exact = ours(baselines.workload(2000, 32, [1] * 20), ["share"], 3, shapley="exact")
    faster("2,000 x 32, 20 groups of 1; `share`", exact, "`cholesky_loop`, 15 groups", loop, 1, 3)

    latent, features, labels = data
    deficient = {
        "one sum across all groups": (0, features[:, 1::30].sum(1)),
        "one group inside another": (slice(30), features[:, 30:60] @ features[:30, :30]),
    }
    for name, (columns, values) in deficient.items():
        bank = features.copy()
        bank[:, columns] = values
        for variables, what in [(["share"], "`share`"), (None, "whole Dataset")]:
            taken, full = ours((latent, bank, labels), variables), ours(data, variables)
            costs(f"rank deficient, {name}; {what}", taken, "full rank", full, 3)

    # Each in a process of its own, since BLAS reads its default at start-up.
    script = (
        "import time, warnings, fvax; from tests.benchmarks.baselines import workload\n"
        "warnings.simplefilter('ignore'); data, taken = workload(800, 32, [30] * 8), []\n"
        "for _ in range(30):\n"
        "    start = time.perf_counter(); fvax.decompose(*data).compute()\n"
        "    taken.append(time.perf_counter() - start)\n"
        "print(sorted(taken)[15])"
    )
    unset = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    medians = [
        float(subprocess.check_output([sys.executable, "-c", script], env=unset | own))
        for own in [{}, {"OPENBLAS_NUM_THREADS": "1"}] * 5
    ]
    default, single = np.median(np.reshape(medians, (-1, 2)), axis=0)
    costs("whole Dataset, default BLAS threads, by the clock", default, "1 thread", single)


def many_targets():
    heading("Many targets")
    data = baselines.workload(1000, 20_000, [1] * 14)
    once = seconds(lambda: baselines.one_pass(*data[:2], principal=False))
    taken = ours(data, ["share"], directions="axes")
    costs("1,000 x 20,000 axes, 14 groups of 1; `share`", taken, "`one_pass`", once, 8, 3)
    many, few = (
        ours(baselines.workload(1000, d, [1] * 18), ["share"], directions="axes", shapley="exact")
        for d in (4000, 32)
    )
    costs("1,000 x 4,000 axes, 18 groups of 1; `share`", many, "32 targets", few, 4, 1.5)
    data = baselines.workload(50_000, 768, [5] * 10)
    once = seconds(lambda: baselines.one_pass(*data[:2]), 2)
    taken = ours(data, ["share_ci"], 2, n_bootstrap=200)
    costs("50,000 x 768, 10 groups of 5; `share_ci`", taken, "`one_pass`", once, 7, 4)


def peer():
    from rdacca_hp import rdacca_hp

    latent, features, labels = baselines.workload(800, 32, [30] * 8)
    frames = {f"g{k}": pd.DataFrame(features[:, labels == k]) for k in range(8)}
    theirs = seconds(lambda: rdacca_hp(pd.DataFrame(latent), frames, method="RDA", type="R2"), 1)
    taken = ours((latent, features, labels), ["global_share"])
    faster("800 x 32, 8 groups of 30; `global_share`", taken, "`rdacca-hp`", theirs, 2)
    found = rdacca_hp(pd.DataFrame(latent), frames, method="RDA", type="R2").hier_part["Individual"]
    share = fvax.decompose(latent, features, labels).global_share
    print(
        f"\nLargest difference from rdacca-hp: {np.abs(found.to_numpy() - share.values).max():.1g}"
    )


def resampling():
    heading("Held-out shares and intervals (800 x 32, 8 groups of 30)")
    data = baselines.workload(800, 32, [30] * 8)
    direct = seconds(lambda: baselines.direct_cv_shares(*data), 1)
    faster(
        "`share_cv`",
        ours(data, ["share_cv"], 3, cv_shares=True),
        "`direct_cv_shares`",
        direct,
        6,
        60,
    )
    direct = seconds(lambda: baselines.direct_bootstrap(*data[:2], 200), 1)
    taken = ours(data, ["r2_ci"], 3, n_bootstrap=200)
    faster("`r2_ci`, 200 replicates", taken, "`direct_bootstrap`", direct, 30, 80)
    both = ["r2_ci", "share_ci"]
    taken = ours(data, both, 3, n_bootstrap=200)
    faster("`r2_ci` and `share_ci`", taken, "`direct_bootstrap`", direct, 5, 12)
    scaling()


def intervals_by_clock(threads):
    with dask.config.set(num_workers=threads):
        data, both = baselines.workload(800, 32, [30] * 8), ["r2_ci", "share_ci"]
        return ours(data, both, 1, time.perf_counter, n_bootstrap=200)


def scaling():
    """Two threads against one; and, for what the machine allows, the job twice in two processes."""
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        runs = [
            (
                intervals_by_clock(2),
                intervals_by_clock(1),
                max(pool.map(intervals_by_clock, [1, 1], 1)) / 2,
            )
            for _ in range(9)
        ]
    two, one, apart = np.median(runs, axis=0)
    faster("the same on 2 threads, by the clock", two, "1 thread", one, 1.6)
    faster("for comparison, 2 jobs in 2 processes, per job", apart, "1 thread", one)


def p_values():
    heading("p-values")
    for n, d, widths, directions in [
        (800, 32, [30] * 8, "pca"),
        (50_000, 256, [5] * 10, "pca"),
        (1000, 5000, [1] * 12, "axes"),
    ]:
        data = baselines.workload(n, d, widths)
        ds = fvax.decompose(*data, directions=directions)
        others = [name for name in ds if not name.endswith("_p") and name != "untested"]
        work = f"{n:,} x {d:,}, {len(widths)} groups of {widths[0]}; whole Dataset"
        whole, without = (ours(data, own, 3, directions=directions) for own in (None, others))
        costs(work, whole, "without p-values", without, 1.5)
    data = baselines.workload(800, 32, [30] * 8)
    refit = seconds(lambda: baselines.permuted_refit(*data), 5)
    tests = ours(data, ["r2_p", "alone_p", "unique_p"])
    faster(
        "800 x 32, 8 groups of 30; all p-values", tests, "999 permuted refits", 999 * refit, 50, 200
    )


def memory():
    print()
    for count, limit in [(20, 1), (24, 2)]:
        peak = peak_gigabytes(
            "import fvax; from tests.benchmarks.baselines import workload\n"
            f"fvax.decompose(*workload(2000, 32, [1] * {count}), shapley='exact').share.compute()"
        )
        print(
            f"Peak memory, {count} groups by 32 directions, exact: {peak:.2f} GB (limit {limit})."
        )


def main():
    shares()
    peer()
    many_targets()
    resampling()
    p_values()
    memory()


if __name__ == "__main__":
    main()
