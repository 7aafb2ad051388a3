"""`contributions` against a plain scikit-learn loop, and against himalaya on many targets."""

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

import fvax
from tests.benchmarks.harness import faster, heading, peak_gigabytes, seconds

ALPHAS = np.logspace(-2, 8, 20)


def workload(n, width, n_targets):
    """Targets, three groups of `width` features that explain half of them, and the groups."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 3 * width))
    y = x @ rng.normal(size=(3 * width, n_targets))
    for rows in np.array_split(y, 10):
        rows += np.sqrt(3 * width) * rng.normal(size=rows.shape)
    return y, x, np.repeat([0, 1, 2], width)


def r2(y, predicted):
    return 1 - ((y - predicted) ** 2).sum(0) / ((y - y.mean(0)) ** 2).sum(0)


def plain_loop(y, x, labels, method, make=lambda: RidgeCV(ALPHAS), n_splits=5):
    """(group, target) contributions in five folds, of which the first `n_splits` are run."""
    rng, folds = np.random.default_rng(0), []
    for train, test in list(KFold(5).split(x))[:n_splits]:
        bank, truth = (x - x[train].mean(0)) / x[train].std(0), y[test]
        if method == "concat":
            nested = [bank[:, labels <= group] for group in range(3)]
            scores = [r2(truth, make().fit(b[train], y[train]).predict(b[test])) for b in nested]
            folds.append(np.diff(scores, axis=0, prepend=0))
            continue
        for group in (1, 2) if method == "permute_current" else ():
            earlier, own = bank[:, labels < group], bank[:, labels == group]
            bank[:, labels == group] -= earlier @ np.linalg.lstsq(earlier[train], own[train])[0]
        fit, drops = make().fit(bank[train], y[train]), []
        for group in range(3):
            moved = labels == group if method == "permute_current" else labels <= group
            shuffled, scores = bank[test], []
            for _ in range(50):
                shuffled[:, moved] = rng.permutation(shuffled[:, moved])
                scores.append(r2(truth, fit.predict(shuffled)))
            drops.append((r2(truth, fit.predict(bank[test])) - np.mean(scores, axis=0)) / 2)
        folds.append(np.diff(drops, axis=0, prepend=0) if method == "permute_below" else drops)
    return np.mean(folds, axis=0)


def ours(data, repeats, **options):
    return seconds(lambda: fvax.contributions(*data, **options).compute(), repeats)


def against_the_loop():
    heading("Ordered contributions (2,000 rows, 3 groups of 50, 200 targets)")
    data = workload(2000, 50, 200)
    marks = {"concat": (2, 5), "permute_below": (5, 20), "permute_current": (5, 20)}
    for method, (floor, goal) in marks.items():
        loop = seconds(lambda method=method: plain_loop(*data, method), 2)
        for name, model in [("default ridge", None), ("`model=RidgeCV`", RidgeCV(ALPHAS))]:
            taken = ours(data, 5, method=method, model=model)
            faster(f"`{method}`, {name}", taken, "loop of `RidgeCV`", loop, floor, goal)


def against_himalaya():
    from himalaya.ridge import RidgeCV as PeerRidge

    heading("Ordered contributions (3,000 rows, 3 groups of 200, 2,000 targets)")
    data = workload(3000, 200, 2000)
    one_fold = seconds(lambda: plain_loop(*data, "concat", lambda: PeerRidge(ALPHAS), 1), 1)
    faster("`concat`", ours(data, 1), "`himalaya`, 5 times its first fold", 5 * one_fold, 2)


def memory():
    peak = peak_gigabytes(
        "import fvax; from tests.benchmarks.contributions import workload\n"
        "fvax.contributions(*workload(3000, 200, 20_000)).compute()"
    )
    print(f"\nPeak memory, `concat` on 20,000 targets: {peak:.2f} GB (limit 3).")


def main():
    against_the_loop()
    against_himalaya()
    memory()


if __name__ == "__main__":
    main()
