"""The nested search for a penalty for each group and target: its arithmetic, and what it gains."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

GRID = np.array([1e-6, 1e-5, 1e-4, *np.logspace(-3, 1, 9), 1e2, np.inf])


class Loop:
    """The search as the manual describes it, for one target, by one solve for each penalty."""

    def __init__(self, y, x, labels, base, weights):
        self.y, self.x, self.labels, self.weights = y, x, labels, weights
        self.fixed = np.column_stack([np.ones(len(y)), base])
        narrow = np.bincount(labels)[labels] < 4
        self.bands = np.unique(np.where(narrow, -1, labels), return_inverse=True)[1]
        self.widths = np.bincount(self.bands)
        self.units = np.maximum(self.widths / len(y), 1)

    def prepared(self, train, test):
        """Each side's columns and target: scaled, weighted, and free of the covariates."""
        w, root = self.weights[train], np.sqrt(self.weights)[:, None]
        spread = np.sqrt(w @ (self.x[train] - np.average(self.x[train], 0, w)) ** 2)
        both, fixed = np.column_stack([self.x / spread, self.y]) * root, self.fixed * root
        both = both - fixed @ np.linalg.lstsq(fixed[train], both[train])[0]
        return both[train, :-1], both[train, -1], both[test, :-1], both[test, -1]

    @staticmethod
    def solve(x, y, penalties):
        used, fitted = np.isfinite(penalties), np.zeros(x.shape[1])
        gram = x[:, used].T @ x[:, used] + np.diag(penalties[used])
        fitted[used] = np.linalg.solve(gram, x[:, used].T @ y)
        return fitted

    def path(self, sides, unit, most_freedom=np.inf):
        """The best penalty, and each fold's error under it."""

        def error(xa, a, xb, b, penalty):
            spectrum = np.linalg.svd(xa, compute_uv=False) ** 2
            if (spectrum / (spectrum + penalty)).sum() > most_freedom * len(xa):
                return np.inf
            return ((b - xb @ self.solve(xa, a, np.full(xa.shape[1], penalty))) ** 2).sum()

        errors = np.array([[error(*side, unit * p) for side in sides] for p in GRID[::-1]])
        return unit * GRID[::-1][errors.sum(1).argmin()], errors[errors.sum(1).argmin()]

    def penalties(self, inner):
        sides = [self.prepared(*pair) for pair in inner]
        shared, shared_error = self.path(sides, max(len(self.labels) / len(self.y), 1))
        fits, own = np.zeros((len(sides), len(self.labels))), np.zeros(len(self.widths))
        for choosing in (True, False, True, False):
            for group in np.argsort(self.widths, kind="stable"):
                at = self.bands == group
                fits[:, at] = 0
                left = [
                    (xa[:, at], a - xa @ fit, xb[:, at], b - xb @ fit)
                    for (xa, a, xb, b), fit in zip(sides, fits, strict=True)
                ]
                if choosing:
                    own[group] = self.path(left, self.units[group], 0.9)[0]
                fits[:, at] = [
                    self.solve(xa, a, np.full(at.sum(), own[group])) for xa, a, *_ in left
                ]
        errors = [((b - xb @ fit) ** 2).sum() for (*_, xb, b), fit in zip(sides, fits, strict=True)]
        price = 4 * (len(own) - 1) * sum(errors) / sum(len(test) for _, test in inner)
        gains = np.sort(shared_error - errors)
        return own if gains.sum() > price and gains[:-1].sum() > 0 else np.full(len(own), shared)

    def error(self, train, test, penalties, groups):
        xa, a, xb, b = self.prepared(train, test)
        by_column = np.where(np.isin(self.labels, groups), penalties[self.bands], np.inf)
        return ((b - xb @ self.solve(xa, a, by_column)) ** 2).sum()


def blocked(n):
    """Five contiguous test sets, and the rows that are a twentieth or more away from each."""
    rows = np.arange(n)
    return [
        ((rows < a - n // 20) | (rows >= a + n // 5 + n // 20), rows // (n // 5) == a // (n // 5))
        for a in range(0, n, n // 5)
    ]


@pytest.mark.parametrize(
    ("n", "widths", "n_covariates"),
    [
        (200, [2, 40, 5], 0),
        (1000, [3, 40, 34, 2], 2),
        (60, [2, 90, 6], 1),
        (60, [50, 2, 60, 70], 0),
    ],
    ids=["moments", "many rows", "a wide group", "several wide groups"],
)
def test_the_whole_nested_search_equals_an_independent_loop(n, widths, n_covariates):
    rng = np.random.default_rng(1)
    y, x, labels = oracles.correlated(n, 3, widths)
    narrow = x[:, labels == np.argmin(widths)]
    y[:, 0] = narrow @ [2, -2] + rng.normal(size=n)
    y[:, 1] = narrow @ [1, -1] + 0.1 * x[:, labels == 2].sum(1) + 0.5 * rng.normal(size=n)
    base, weights = (
        x[:, -3:][:, :n_covariates] + rng.normal(size=(n, n_covariates)),
        rng.random(n) + 0.1,
    )
    options = {"weights": weights, "covariates": base if n_covariates else None, "cv": "blocked"}
    ds = fvax.decompose(y, x, labels, directions="axes", cv_shares=True, **options).compute()
    folds, separate = blocked(n), []
    for target, own in enumerate(y.T):
        loop, chosen = Loop(own, x, labels, base, weights), []
        for train, _ in folds:
            inner = [(np.flatnonzero(a & train), np.flatnonzero(b & train)) for a, b in folds]
            chosen.append(loop.penalties([pair for pair in inner if len(pair[1])]))
        separate += [len(set(each)) > 1 for each in chosen]
        total = weights @ (own - np.average(own, 0, weights)) ** 2

        def value(groups, loop=loop, chosen=chosen, total=total):
            errors = (loop.error(*fold, p, groups) for fold, p in zip(folds, chosen, strict=True))
            return np.array([1 - sum(errors) / total if groups or n_covariates else 0])

        assert_allclose(ds.r2_cv[target], value(list(range(len(widths)))), atol=1e-7)
        assert_allclose(ds.covariate_r2_cv[target], value([]), atol=1e-9)
        assert_allclose(ds.share_cv[target], oracles.shapley(value, len(widths))[0], atol=1e-7)
    assert any(separate) and not all(separate)
    found = fvax.contributions(y, x, labels, **options)
    assert_allclose(found.score, ds.r2_cv, atol=1e-8)
    assert_allclose(found.covariate_score, ds.covariate_r2_cv, atol=1e-9)


def spaces(n=900, wide=400, seed=0):
    """Ten targets that take 20% of their variance from 3 columns, and none from the wide space."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3 + wide))
    signal = x[:, :3] @ rng.normal(size=(3, 10))
    y = 0.2**0.5 * signal / signal.std(0) + 0.8**0.5 * rng.normal(size=signal.shape)
    return y, x, ["narrow"] * 3 + ["wide"] * wide


@pytest.mark.parametrize("method", ["concat", "permute_current", "permute_below"])
def test_a_wide_space_does_not_drown_a_narrow_one(method):
    found = fvax.contributions(*spaces(), method=method).contribution.mean("direction")
    assert_allclose(found, [0.2, 0], atol=0.02)


def test_nor_in_a_budget_in_memory_or_lazy():
    y, x, groups = spaces(n=1200)
    ds = fvax.decompose(y, x, groups, directions="axes", cv_shares=True).compute()
    assert_allclose(ds.global_share_cv, [0.2, 0], atol=0.02)
    assert all(name.startswith("narrow") for name in fvax.names(ds).values)
    lazy = fvax.decompose(
        da.from_array(y, (200, 4)), da.from_array(x, (350, -1)), groups, directions="axes"
    )
    assert_allclose(lazy.r2_cv, ds.r2_cv, atol=1e-9)


def test_nor_among_hundreds_of_groups():
    y, x, _ = spaces(wide=600)
    groups = [0, 1, 2, *np.arange(600) // 10 + 3]
    assert_allclose(fvax.decompose(y, x, groups, directions="axes").rho_cv, 0.2, atol=0.02)


@pytest.mark.parametrize("seed", [11, 12])
@pytest.mark.parametrize(
    ("n", "widths"), [(800, [30] * 8), (600, [1] * 25), (1000, [1] * 200), (2000, [20, 50, 100])]
)
def test_groups_of_one_kind_lose_nothing_to_a_single_penalty(n, widths, seed):
    y, x, labels = oracles.correlated(n, 16, widths, seed)
    x += 2 * x.mean(1, keepdims=True)
    own, single = (
        fvax.decompose(y, x, groups).r2_cv.values.mean() for groups in (labels, 0 * labels)
    )
    assert own > single - 0.005


@pytest.mark.parametrize("shapley", ["exact", "sampled"])
def test_repeated_folds_steady_a_small_sample_and_still_add_up(shapley):
    rng = np.random.default_rng(3)
    hidden = rng.normal(size=(91, 8))
    x = hidden @ rng.normal(size=(8, 210)) + rng.standard_t(4, size=(91, 210))
    y = 0.6 * hidden[:, 0] + rng.normal(size=91)
    if shapley == "exact":
        assert np.ptp([fvax.decompose(y, x, seed=seed).r2_cv.values for seed in range(6)]) < 0.05
    options = {"cv_shares": True, "shapley": shapley, "tolerance": 0.01}
    ds = fvax.decompose(y, x[:, :12], np.arange(12) // 3, **options).compute()
    assert_allclose(ds.share_cv.sum("group"), ds.r2_cv, atol=1e-10)
    assert ds.sizes["fold"] == 5


def test_a_list_of_splits_serves_as_its_splitter_does():
    y, x, labels = oracles.correlated(300, 2, [2, 1])
    splits = list(KFold(3).split(x))
    masks = [[np.isin(np.arange(300), rows) for rows in pair] for pair in splits]
    expected = fvax.decompose(y, x, labels, cv=KFold(3)).r2_fold.values
    for cv in (splits, masks):
        assert_allclose(fvax.decompose(y, x, labels, cv=cv).r2_fold, expected, atol=1e-12)
    for cv, message in [
        (np.arange(300) % 3, "pair"),
        (iter(splits), "list"),
        ([(range(9), [-1])], "among"),
    ]:
        with pytest.raises(ValueError, match=message):
            fvax.decompose(y, x, labels, cv=cv)


@pytest.mark.parametrize(
    "tail", [[21, 21], [32, 32], [100, 100], [1000], [18, 25, 40, 60, 90, 150, 300, 900]]
)
def test_a_few_extreme_rows_do_not_sink_the_ladder(tail):
    rng = np.random.default_rng(4)
    length = np.r_[tail, rng.geometric(0.3, 16_000).clip(max=15)]
    y = np.log1p(length)[:, None] + rng.normal(size=(len(length), 4))
    ds = fvax.ladder(y, {"length": length}, subjects=np.arange(len(length)) // 127)
    ds = ds[["rho", "rho_cv"]].compute()
    assert (ds.rho - ds.rho_cv)[1:].max() < 0.02
