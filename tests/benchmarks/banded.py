"""The ridge with a penalty for each group, against himalaya's banded ridge on one split."""

import numpy as np
from scipy.signal import lfilter
from sklearn.model_selection import KFold

import fvax
from tests.benchmarks.contributions import r2
from tests.benchmarks.harness import faster, heading, peak_gigabytes, seconds

KINDS = ("narrow", "middle", "wide", "all", "none")


def workload(n, widths, n_targets, correlation=0.3, memory=0.0, seed=0):
    """Targets of five kinds, with 30% signal; features; and their groups.

    Groups share `correlation` of their variance, through 20 factors. `memory` is the lag-1
    correlation of the rows.
    """
    rng, labels = np.random.default_rng(seed), np.repeat(range(3), widths)

    def series(width):
        return lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.normal(size=(n, width)), axis=0)

    def signal(group):
        values = x[:, labels == group] @ rng.normal(size=(widths[group], n_targets // 5))
        return values / values.std(0)

    common = series(20) @ rng.normal(size=(20, len(labels))) / 20**0.5
    x = correlation**0.5 * common + (1 - correlation) ** 0.5 * series(len(labels))
    parts = [*map(signal, range(3)), sum(map(signal, range(3))) / 3**0.5, 0 * signal(0)]
    return 0.3**0.5 * np.hstack(parts) + 0.7**0.5 * series(n_targets), x, labels


def split(n):
    return np.arange(n * 4 // 5), np.arange(n * 4 // 5, n)


def ours(y, x, labels):
    """(target,) R² on the test rows, from all three nested fits of `concat`."""
    train, test = split(len(y))
    score = fvax.contributions(y, x, labels, cv=[(train, test)]).compute().score.values
    return 1 - (1 - score) * ((y[test] - y.mean(0)) ** 2).mean(0) / y[test].var(0)


def theirs(y, x, labels):
    from himalaya.kernel_ridge import MultipleKernelRidgeCV

    train, test = split(len(y))
    x, mean = (x - x[train].mean(0)) / x[train].std(0), y[train].mean(0)
    spaces = [x[:, labels == group] for group in range(3)]
    kernels = np.stack([own @ own[train].T / own.shape[1] for own in spaces])
    model = MultipleKernelRidgeCV(
        kernels="precomputed",
        solver="random_search",
        solver_params={
            "n_iter": 20,
            "alphas": np.logspace(-2, 5, 15),
            "n_targets_batch": 1000,
            "n_alphas_batch": 5,
            "progress_bar": False,
        },
        cv=KFold(4),
        random_state=0,
    )
    return r2(
        y[test], model.fit(kernels[:, train], y[train] - mean).predict(kernels[:, test]) + mean
    )


def compare(work, data, repeats):
    """A row for the time of `concat` against that of himalaya's one fit of all three groups."""
    found = {}
    taken = seconds(lambda: found.update(fvax=ours(*data)), repeats)
    peer = seconds(lambda: found.update(himalaya=theirs(*data)), 1)
    faster(work, taken, "`himalaya`", peer, 10, 30)
    return {(work, name): scores.reshape(5, -1).mean(1) for name, scores in found.items()}


def main(large=True):
    heading("Banded ridge")
    small, widths = "n = 1,000; 8, 120, 1,800; 125 targets", [8, 120, 1800]
    scores = compare(small, workload(1000, widths, 125, seed=1), 3)
    scores |= compare("the same, rows at lag-1 0.6", workload(1000, widths, 125, 0.3, 0.6, 2), 3)
    scores |= compare("the same, groups sharing 80%", workload(1000, widths, 125, 0.8, seed=3), 3)
    if large:
        data = workload(3000, [12, 160, 3072], 10_000, seed=4)
        scores |= compare("n = 3,000; 12, 160, 3,072; 10,000 targets", data, 1)
    print(f"\n| Held-out R² of targets driven by | | {' | '.join(KINDS)} |\n|---|---|{'---|' * 5}")
    for (work, name), own in scores.items():
        print(f"| {work} | {name} | {' | '.join(f'{value:.3f}' for value in own)} |")
    if large:
        peak = peak_gigabytes(
            "from tests.benchmarks.banded import ours, workload\n"
            "ours(*workload(3000, [12, 160, 3072], 10_000))"
        )
        print(f"\nPeak memory on 10,000 targets: {peak:.2f} GB (limit 4).")


if __name__ == "__main__":
    main()
