"""Labels of many levels: `python -m tests.benchmarks.labels`."""

import numpy as np
import pandas as pd

import fvax
from tests.benchmarks.baselines import one_pass
from tests.benchmarks.harness import costs, faster, heading, peak_gigabytes, seconds


def workload(n, d, sizes, zipf=False, seed=0):
    """Codes that ten numbers and these labels partly explain, the numbers, and the whole table."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 10))
    y, table = x @ rng.normal(size=(10, d)) / 5 + rng.normal(size=(n, d)), pd.DataFrame(x)
    for i, size in enumerate(sizes):
        chance = 1 / np.arange(1, size + 1) ** zipf
        drawn = rng.choice(size, n - size, p=chance / chance.sum())
        codes = rng.permutation(np.append(np.arange(size), drawn))
        y += rng.normal(size=(size, d))[codes] * np.geomspace(1, 0.05, d)
        table[f"label {i}"] = pd.Categorical(codes)
    return y, x, table


def whole(y, _, table):
    return fvax.compute(fvax.decompose(y, table))


def vocabularies():
    for work, data, floor, goal in [
        ("25,000 x 256; one label of 2,000 levels", workload(25_000, 256, [2000]), 40, 10),
        ("the same, at Zipf frequencies", workload(25_000, 256, [2000], True), 40, 10),
        ("two such labels", workload(25_000, 256, [2000, 2000]), 150, 40),
        ("two, at Zipf frequencies", workload(25_000, 256, [2000, 2000], True), 150, 40),
        ("200,000 x 256; one of 20,000", workload(200_000, 256, [20_000], True), None, None),
    ]:
        ours = seconds(lambda data=data: whole(*data), 2)
        costs(work, ours, "`one_pass`", seconds(lambda data=data: one_pass(*data[:2])), floor, goal)


def peer():
    import pyfixest

    for sizes in ([2000], [2000, 2000]):
        y, _, table = workload(25_000, 32, sizes)
        frame = table.rename(columns=lambda name: f"x{name}".replace(" ", "_"))
        formula = f"{' + '.join(frame.columns[:10])} | {' + '.join(frame.columns[10:])}"
        frame = frame.join(targets := pd.DataFrame(y).add_prefix("y"))

        formula = f"{' + '.join(targets)} ~ {formula}"

        def theirs(frame=frame, formula=formula):
            options = {"vcov": "iid", "fixef_rm": "none", "store_data": False, "copy_data": False}
            return [own._r2 for own in pyfixest.feols(formula, frame, **options).to_list()]

        def ours(y=y, table=table):
            return fvax.decompose(y, table, directions="axes").r2.values

        times = seconds(ours), seconds(theirs, 2)
        seconds(lambda: np.testing.assert_allclose(ours(), theirs(), atol=1e-6), 1)
        work = f"25,000 x 32; {len(sizes)} label(s) of 2,000 levels; `r2`"
        faster(work, times[0], "`pyfixest`", times[1], goal=2)


def main():
    heading("Labels")
    vocabularies()
    peer()
    peak = peak_gigabytes(
        "from tests.benchmarks.labels import whole, workload\nwhole(*workload(25_000, 256, [2000]))"
    )
    print(f"\nPeak memory, one label of 2,000 levels: {peak:.2f} GB (limit 1.5).")


if __name__ == "__main__":
    main()
