"""Answers worked out the obvious way, for tests to compare against."""

from itertools import combinations
from math import comb

import numpy as np


def correlated(n, d, widths, seed=0):
    """Latent codes, correlated features that partly explain them, and each feature's group."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(widths)), widths)
    x = rng.normal(size=(n, len(labels))) + rng.normal(size=(n, 1))
    y = x @ rng.normal(size=(len(labels), d)) / np.sqrt(len(labels)) + rng.normal(size=(n, d))
    return y * np.geomspace(1, 0.2, d), x, labels


def least_squares(y, x, weights=None):
    """Each target's R² on x and an intercept, and the rank of x."""
    w = np.ones(len(y)) if weights is None else weights
    x, y = ((a - w @ a / w.sum()) * np.sqrt(w)[:, None] for a in (x, y))
    norms = np.linalg.norm(x, axis=0)
    x = x[:, norms > 1e-9] / norms[norms > 1e-9]
    left, singular, _ = np.linalg.svd(x, full_matrices=False)
    basis = left[:, singular > 1e-11]
    return ((basis.T @ y) ** 2).sum(0) / (y**2).sum(0), basis.shape[1]


def shapley(value, n_groups):
    """(direction, group) Shapley values of `value(list of groups)`."""
    sets = [s for k in range(n_groups + 1) for s in combinations(range(n_groups), k)]
    worth = {frozenset(s): value(list(s)) for s in sets}
    return np.transpose(
        [
            sum(
                (worth[s | {j}] - worth[s]) / (n_groups * comb(n_groups - 1, len(s)))
                for s in worth
                if j not in s
            )
            for j in range(n_groups)
        ]
    )


def shares(y, x, labels, covariates=None, weights=None, adjusted=False):
    """(direction, group) shares by one least-squares fit per coalition."""
    base = np.empty((len(y), 0)) if covariates is None else covariates

    def value(groups):
        r2, rank = least_squares(y, np.hstack([base, x[:, np.isin(labels, groups)]]), weights)
        return 1 - (1 - r2) * (len(y) - 1) / (len(y) - 1 - rank) if adjusted else r2

    return shapley(value, max(labels) + 1)


def principal_scores(y, weights=None):
    spread = np.atleast_2d(np.cov(y.T, aweights=weights))
    return y @ np.linalg.eigh(spread).eigenvectors[:, ::-1]


def ar1(rng, n, columns, phi=0.99):
    """Independent, stationary AR(1) series."""
    series = rng.normal(size=(n, columns))
    for t in range(1, n):
        series[t] = phi * series[t - 1] + np.sqrt(1 - phi**2) * series[t]
    return series


def repeated_measures(rng, sizes, n_features, d=32, within=1.0):
    """Unrelated codes and subject-level features, stored subject by subject, and the subjects."""
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    y = rng.normal(size=(len(sizes), d))[subjects] + within * rng.normal(size=(len(subjects), d))
    return y, rng.normal(size=(len(sizes), n_features))[subjects], subjects


def assert_same(actual, expected, atol=1e-9, skip=()):
    """Two results hold the same variables, with the same values."""
    actual, expected = actual.compute(), expected.compute()
    assert set(actual.data_vars) == set(expected.data_vars)
    for name in set(actual.data_vars) - set(skip):
        assert actual[name].dims == expected[name].dims, name
        if actual[name].dtype.kind == "f":
            np.testing.assert_allclose(
                actual[name], expected[name], atol=atol, rtol=0, err_msg=name
            )
        else:
            np.testing.assert_array_equal(actual[name], expected[name], err_msg=name)
