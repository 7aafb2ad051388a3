"""How often `cv="auto"` finds the unit, and how often it joins independent rows.

Run `python -m tests.benchmarks.units [trials] [first seed]`. Each trial draws its own sizes.
The rule was developed on seeds under 20, and without the designs that are marked as new.
"""

import itertools
import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import fvax
from fvax.kernels.inference.dependence import judge_rows
from fvax.kernels.inference.excerpt import Columns
from tests.benchmarks.baselines import workload
from tests.benchmarks.harness import seconds


def frame(values):
    return pd.DataFrame(values).add_prefix("x")


def noise(rng, n):
    return rng.normal(size=(n, rng.choice([3, 10, 40])))


def alike(rng, who, share=0.5):
    """A latent that has this share of its variance from the subjects."""
    own = noise(rng, len(who))
    effects = rng.normal(size=(who.max() + 1, own.shape[1]))
    return share**0.5 * effects[who] + (1 - share) ** 0.5 * own


def visits(rng, fewest=15, most=150):
    """Each row's subject, for unequal subjects whose rows are scattered."""
    count = rng.integers(fewest, most)
    return rng.permutation(np.repeat(np.arange(count), rng.integers(2, 20, count)))


def measured(rng, who, width=None, share=0.5):
    values = rng.normal(size=(who.max() + 1, width or rng.integers(2, 12)))
    return alike(rng, who, share), frame(values[who])


def whole_numbers(rng):
    who = visits(rng)
    values = rng.normal([50, 170, 75], [12, 9, 14], (who.max() + 1, 3)).round()[who]
    return alike(rng, who), frame(values).assign(pulse=rng.poisson(70, len(who)))


def beside_row_level(rng):
    y, x = measured(rng, visits(rng))
    own = rng.normal(size=(len(y), 5))
    return y + 3 * own[:, :1], np.hstack([x, own]).astype("float32")


def copies(rng, labels=False):
    n = rng.integers(100, 800)
    rows = rng.permutation(np.append(np.arange(n), rng.integers(n, size=n // rng.integers(1, 5))))
    x = frame(rng.choice(list("abc"), (n, 3)) if labels else noise(rng, n))
    return noise(rng, n)[rows], x.iloc[rows].reset_index(drop=True)


def series(rng, memory, n=None):
    n = n or rng.integers(200, 3000)
    y, x = (lfilter([1], [1, -memory], noise(rng, n), axis=0) for _ in range(2))
    return y * (1 - memory**2) ** 0.5, x


def timed(rng):
    y, x = series(rng, rng.uniform(0.5, 0.99))
    return y, frame(x).assign(time=np.arange(len(y)) / 10)


def late_series(rng):
    y, x = noise(rng, 30_000), noise(rng, 30_000)
    y[-2000:] = lfilter([0.44], [1, -0.9], y[-2000:], axis=0)
    return y, x


def one_slow_column(rng):
    y, x = series(rng, 0.8)
    return np.hstack([y[:, :1], 10 * noise(rng, len(y))]), x


def noisy_copies(rng):
    y, x = measured(rng, np.sort(visits(rng, 30)), rng.integers(5, 150))
    return y, x + rng.uniform(0.1, 2) * rng.normal(size=x.shape)


def curved(rng, x, spread):
    """A smooth, far from linear function of the columns, with noise of this spread."""
    z = (x - x.mean(0)) / x.std(0)
    y = np.tanh(z @ rng.normal(size=(z.shape[1], 8))) + 0.3 * z[:, :1] ** 2
    return y + spread * rng.normal(size=y.shape)


def grid(rng, repeats=1):
    sizes = rng.integers(3, 16, rng.integers(2, 6 - (repeats > 1)))
    x = np.array(list(itertools.product(*(np.linspace(0, 1, size) for size in sizes))))
    x = np.repeat(x, repeats, axis=0)
    return curved(rng, x, rng.choice([0, 0.1])), rng.permutation(x.T).T


def sorted_by_labels(rng):
    n = rng.integers(200, 6000)
    a, b = rng.integers(rng.integers(2, 40), size=n), rng.integers(3, size=n)
    y = alike(rng, 3 * a + b)
    x = frame(noise(rng, n)).assign(a=pd.Categorical(a), b=pd.Categorical(b))
    order = np.lexsort([b, rng.permutation(40)[a]])
    x = x.iloc[order].reset_index(drop=True)
    return y[order], pd.get_dummies(x, dtype=float) if rng.integers(2) else x


def sorted_by_measurement(rng):
    key = np.sort(
        rng.choice([rng.normal, rng.lognormal, rng.uniform])(size=rng.integers(100, 6000))
    )
    y = curved(rng, key[:, None], rng.choice([0.03, 0.3, 1]))
    return y, frame(noise(rng, len(key))).assign(key=key)


def age_and_square(rng):
    age = rng.integers(20, rng.integers(28, 90), rng.integers(200, 5000))
    return curved(rng, age[:, None], 0.5), {"age": age, "square": (age - 40) ** 2}


def correlated_counts(rng):
    words = rng.poisson(rng.uniform(5, 40, rng.integers(300, 5000))) + 1
    x = np.column_stack([words, words + rng.poisson(2, len(words)), rng.poisson(words / 4)])
    return curved(rng, x, 0.5), x


def tokens(rng):
    token = rng.zipf(1.3, rng.integers(500, 5000)) % 200
    length, frequency = rng.integers(1, 12, 200)[token], rng.lognormal(size=200)[token]
    return alike(rng, token), {"token": pd.Categorical(token), "length": length, "f": frequency}


def stimuli(rng):
    """Repeated stimuli whose measurements explain all that their rows share."""
    who = visits(rng, 40)
    x = rng.normal(size=(who.max() + 1, 6))[who]
    return x @ rng.normal(size=(6, 8)) + rng.normal(size=(len(x), 8)), x


def sparse(rng):
    shape = rng.integers(200, 3000), 100
    y, x = (rng.exponential(size=shape) * (rng.random(shape) < share) for share in (0.005, 0.05))
    return y, x


def heavy(rng):
    n = rng.integers(30, 2000)
    scale = 1 / np.abs(rng.normal(size=(n, 1)))
    return scale * noise(rng, n), scale * noise(rng, n)


def sessions(rng):
    """Subjects measured once and once more at each session, beside counts that follow them."""
    who = visits(rng)
    session = 3 * who + rng.integers(3, size=len(who))
    y, x = measured(rng, who, 2)
    count = rng.poisson(rng.uniform(20, 200, who.max() + 1)[who])
    return y, x.assign(room=rng.normal(size=session.max() + 1)[session], count=count)


def heavy_subjects(rng):
    who = visits(rng)
    y = rng.standard_t(2, (who.max() + 1, 10))[who] + rng.standard_t(2, (len(who), 10))
    return y, rng.lognormal(size=(who.max() + 1, 3)).round(1)[who]


def seasonal(rng):
    y, x = series(rng, 0.7)
    phase = np.arange(len(y)) % 12
    return y + np.sin(phase * np.pi / 6)[:, None], frame(x).assign(month=pd.Categorical(phase))


def falling_grid(rng):
    """A random half of a grid with uneven steps, of which some fall."""
    steps = [np.sort(rng.normal(size=rng.integers(4, 12)))[:: rng.choice([-1, 1])] for _ in "abcd"]
    x = np.array(list(itertools.product(*steps)))
    x = x[rng.random(len(x)) < 0.5]
    return curved(rng, x, 0.02), x


def sorted_by_ratings(rng):
    n = rng.integers(300, 4000)
    x = (rng.normal(size=(n, 1)) + rng.normal(size=(n, 4)) + 4).round().clip(1, 7)
    x = x[np.lexsort(x.T[:2])]
    return curved(rng, x, 0.7), x


def plain(rng, fewest, most):
    n = rng.integers(fewest, most)
    return noise(rng, n), rng.normal(size=(n, 3))


DESIGNS = {
    "subject": {
        "Unequal subjects, scattered": lambda rng: measured(rng, visits(rng)),
        "The same, with 10% of the variance": lambda rng: measured(rng, visits(rng), share=0.1),
        "Two visits of 30 to 10,000 subjects": lambda rng: measured(
            rng, np.tile(np.arange(int(30 * 333 ** rng.random())), 2)
        ),
        "6 to 15 donors of 1,000 cells": lambda rng: measured(
            rng, np.repeat(np.arange(rng.integers(6, 16)), 1000)
        ),
        "More measurements than subjects": lambda rng: measured(rng, visits(rng, 10, 60), 80),
        "Three whole-number measurements": whole_numbers,
        "Beside strong row-level columns, float32": beside_row_level,
        "Duplicated rows": copies,
        "Duplicated rows, labels only": lambda rng: copies(rng, labels=True),
        "Subjects, sessions and counts (new)": sessions,
        "Heavy-tailed subjects, rounded measurements (new)": heavy_subjects,
    },
    "block": {
        "AR(1) at 0.5": lambda rng: series(rng, 0.5),
        "AR(1) at 0.99": lambda rng: series(rng, 0.99),
        "AR(1) with the time as a feature": timed,
        "A series in the last 2,000 of 30,000 rows": late_series,
        "A series in one latent column": one_slow_column,
        "Runs whose features are noisy copies": noisy_copies,
        "A seasonal series with its month (new)": seasonal,
    },
    "row": {
        "Sorted grid": grid,
        "Sorted grid with replicates": lambda rng: grid(rng, 3),
        "Sorted by two labels, or their indicators": sorted_by_labels,
        "Sorted by a measurement, curved effect": sorted_by_measurement,
        "Age and its square, curved effect": age_and_square,
        "Correlated counts, curved effect": correlated_counts,
        "Token, length and frequency": tokens,
        "Repeated stimuli that the features explain": stimuli,
        "Half of an uneven grid (new)": falling_grid,
        "Sorted by two of four ratings (new)": sorted_by_ratings,
        "Sparse codes": sparse,
        "Jointly Cauchy": heavy,
        "Gaussian, 8 to 50 rows": lambda rng: plain(rng, 8, 50),
        "Gaussian, 50 to 2,000 rows": lambda rng: plain(rng, 50, 2000),
    },
}


def unit_of(y, x):
    groups = [0] * (len(x) if isinstance(x, dict) else x.shape[1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fvax.FvaxWarning)
        ds = fvax.decompose(y, x, groups, directions="axes")
        return ds.resampling_unit.variable.compute(scheduler="synchronous").item()


def judged(y, x):
    """The unit of a short table of numbers, from the kernel alone."""
    table = Columns.of(x, np.zeros(x.shape[1], bool), np.full(x.shape[1], -1))
    return judge_rows(table, y, np.arange(len(y)) > 0, whole=True).unit


def rare_alarms(seeds):
    print(f"\n| Independent rows | False alarms in {len(seeds):,} |\n|---|---|")
    for name in ("Gaussian", "Jointly Cauchy", "Repeated stimuli"):
        for own, design in DESIGNS["row"].items():
            if own.startswith(name):
                count = sum(judged(*design(np.random.default_rng(s))) != "row" for s in seeds)
                print(f"| {own} | {count} |", flush=True)


def main(trials=100, first_seed=10_000):
    print("| Design | Right unit | Row | Subject | Block |\n|---|---|---|---|---|")
    for unit, designs in DESIGNS.items():
        for name, design in designs.items():
            seeds = range(first_seed, first_seed + trials)
            found = Counter(unit_of(*design(np.random.default_rng(seed))) for seed in seeds)
            rates = " | ".join(f"{found[own] / trials:.0%}" for own in ("row", "subject", "block"))
            print(f"| {name} | {unit} | {rates} |", flush=True)
    rare_alarms(range(first_seed, first_seed + 20 * trials))
    y, x, _ = workload(800, 32, [30] * 8)
    print(f"\n800 rows, 32 targets, 240 features: {1e3 * seconds(lambda: judged(y, x), 50):.1f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
