"""p-values from what a hypothesis's columns gain, and from their scores in each cell of units.

Each p-value is the largest of those that apply, so it holds wherever one of them does:

- the F test on the rows, which is exact for independent Gaussian ones;
- with many units, a test that flips the signs of the cells' scores (Hemerik, Goeman and Finos
  2020), from the first three moments of that distribution;
- with few units, an F test on their means, and a t test on their scores for columns that vary
  within them;
- for a group that a label determines, an F test against that label's levels.

Arrays lead with an item: a direction, or an encoder's directions pooled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntFlag

import numpy as np
from scipy.special import fdtrc, gammaincc

from fvax.kernels.linalg import diagonal, dots, reciprocal, squares
from fvax.kernels.tolerances import AGREEMENT

# Under this many units, there are too few patterns of signs to give small p-values.
FEW_UNITS = 20
_LEAST_SKEW = 1e-3


class Untested(IntFlag):
    """Why a p-value is NaN."""

    ROWS = 1  # the columns use up the rows,
    UNITS = 2  # or the units,
    DRIFT = 4  # or blocks of rows are not independent,
    LEVELS = 8  # or nested columns use up the levels of the finer label


@dataclass(frozen=True)
class Nested:
    """The label that a group is tested against."""

    rank: int  # that it adds to all that it determines
    spare: int  # the rows' degrees of freedom after it
    ratio: float  # how much of its levels' variance the group would take, over what it takes itself
    freedom: tuple[float, float]  # the effective ranks of the group and of the label
    searched: int = 1  # as in the layout

    @property
    def room(self) -> float:
        """The label's freedom, less what the choice of a direction may have used up."""
        return self.freedom[1] - self.searched + 1


@dataclass(frozen=True)
class Test:
    """All that does not depend on the directions."""

    rank: int
    spare: int  # the rows' degrees of freedom after the tested columns
    by_cells: bool  # False if the columns include the units' own label: rows then stand alone
    unit: str  # "row", "subject" or "block"
    uneven: float  # the share of the rows that unequal weights cost, by Kish's count
    # With few units: the rank and the spare freedom among their means, if any column differs there.
    between: tuple[int, int] | None = None
    nested: Nested | None = None

    @property
    def untested(self) -> Untested:
        flags = Untested.ROWS * (self.spare < 1)
        flags |= Untested.UNITS * bool(self.between and self.between[1] < 1)
        return Untested(flags | Untested.LEVELS * bool(self.nested and self.nested.room <= 0))


@dataclass(frozen=True)
class Sums:
    """(item, ...) sums of squares and products, which add over directions."""

    gain: np.ndarray
    left: np.ndarray  # the residual after it
    left_squared: np.ndarray
    # With many units, `excess` is the gain less its mean under flips.
    excess: np.ndarray | None = None
    restored: np.ndarray | None = None  # the part of that mean that makes up for the null fit
    pairs: np.ndarray | None = None  # (item, cell, cell) products of the scores
    # With few: the gain among the units' means, and the (unit, unit) products of their residuals.
    mean_gain: np.ndarray | None = None
    mean_residuals: np.ndarray | None = None
    finer_gain: np.ndarray | None = None
    finer_left: np.ndarray | None = None

    def map(self, function: Callable[..., np.ndarray], *others: "Sums") -> "Sums":
        """Apply `function` to each field that is filled."""
        every = [vars(own) for own in (self, *others)]
        filled = (name for name, own in every[0].items() if own is not None)
        return Sums(**{name: function(*(own[name] for own in every)) for name in filled})

    def __add__(self, other: "Sums") -> "Sums":
        return self.map(np.add, other)


def p_value(
    test: Test, sums: Sums, moments: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """(item,). `moments` are those of `flip_moments`, in place of the `pairs` that give them."""
    if test.untested:
        return np.full(len(sums.gain), np.nan)
    if not test.rank:
        return np.ones(len(sums.gain))
    # Pooled directions count as independent here. The tests on units see how far they are not.
    count = np.where(sums.left_squared > 0, sums.left**2 / sums.left_squared, 1)
    p = _f_test(
        sums.gain / test.rank, sums.left / test.spare, count * test.rank, count * test.spare
    )
    if sums.excess is not None:
        excess, (variance, third) = (sums.excess, moments) if moments else _flipped(test, sums)
        # What was restored is only a rough measure of what the null fit took. That matters where
        # rows are related, and most over pooled directions, which do not average its error away.
        restored = np.abs(np.asarray(sums.restored))
        # Heavy units have both the most leverage and the most variance, so they lose more.
        margin = restored * (1 - 1 / count + 3 * test.uneven * (test.unit != "row"))
        spread = margin if test.unit == "row" else np.maximum(margin, restored / 2)
        p = np.maximum(p, _by_flips(excess - margin, variance + spread**2, third))
    elif test.by_cells:
        p = np.maximum(p, _on_few_units(test, sums))
    if test.nested and sums.finer_gain is not None and sums.finer_left is not None:
        noise, finer = sums.finer_left / test.nested.spare, test.nested
        between_levels = np.maximum(sums.finer_gain - finer.rank * noise, 0)
        expected = test.rank * noise + finer.ratio * between_levels
        # Hotelling's T², which holds for the best direction of all that were searched.
        expected = expected * finer.searched * finer.freedom[1] / finer.room
        p = np.maximum(
            p, _f_test(sums.gain, expected, finer.freedom[0] * finer.searched, finer.room)
        )
    return p


def _flipped(test: Test, sums: Sums) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The excess and its moments, from the pairs of cells. Neighbouring blocks are left out."""
    assert sums.pairs is not None and sums.excess is not None
    if test.unit != "block":
        return sums.excess, pair_moments(sums.pairs)
    beside = np.eye(sums.pairs.shape[1], k=1) + np.eye(sums.pairs.shape[1], k=-1)
    excess = sums.excess - np.einsum("ijk,jk->i", sums.pairs, beside)
    return excess, pair_moments(sums.pairs * (1 - beside))


def pair_moments(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The second and third central moments of s'Ps under random signs s, for (item, ., .) P."""
    apart = pairs.copy()
    diagonal(apart)[:] = 0
    return 2 * _inner(apart, apart), 8 * _inner(apart @ apart, apart)


def flip_moments(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same from (cell, column, item) scores, if the columns are far the fewer."""
    own = squares(scores)
    if scores.shape[1] == 1:
        gram, weighted = own.sum(0)[:, None, None], dots(own, own)[:, None, None]
    else:
        by_item = np.ascontiguousarray(scores.T)
        gram, weighted = by_item @ by_item.mT, (by_item * own.T[:, None]) @ by_item.mT
    squared = own * own
    variance = _inner(gram, gram) - squared.sum(0)
    third = _inner(gram @ gram - 3 * weighted, gram) + 2 * dots(squared, own)
    # Where one cell holds all the scores, these differences are rounding.
    real = variance > AGREEMENT * squared.sum(0)
    return 2 * variance * real, 8 * third * real


def _by_flips(excess: np.ndarray, variance: np.ndarray, third: np.ndarray) -> np.ndarray:
    """The tail of the gamma distribution that has these moments."""
    scale = np.sqrt(reciprocal(variance, variance > 0))
    shape = 4 / np.maximum(third * scale**3, _LEAST_SKEW) ** 2
    reach = np.maximum(shape + excess * scale * np.sqrt(shape), 0)
    return np.where(variance > 0, gammaincc(shape, reach), 1)


def _on_few_units(test: Test, sums: Sums) -> np.ndarray:
    """A test between the units and one within them, with Bonferroni's factor for both."""
    found = []
    if test.between and sums.mean_gain is not None and sums.mean_residuals is not None:
        found.append(_box_test(sums.mean_gain, sums.mean_residuals, *test.between))
    if sums.pairs is not None:
        count = sums.pairs.shape[1]
        centring = np.eye(count) - 1 / count
        gain = sums.pairs.sum((1, 2)) / count
        found.append(_box_test(gain, centring @ sums.pairs @ centring, 1, count - 1))
    return np.minimum(len(found) * np.min(found, axis=0), 1)


def _box_test(gain: np.ndarray, residuals: np.ndarray, rank: int, spare: int) -> np.ndarray:
    """An F test summed over correlated columns, which count as many as the residuals show."""
    left, squared = diagonal(residuals).sum(1), _inner(residuals, residuals)
    count = np.where(squared > 0, left**2 / squared, 1)
    return _f_test(gain / rank, left / spare, count * rank, count * spare)


def _f_test(
    gain: np.ndarray, noise: np.ndarray, rank: np.ndarray | float, spare: np.ndarray | float
) -> np.ndarray:
    ratio = np.where(noise > 0, gain / noise, np.inf)
    return np.where(gain > 0, fdtrc(rank, spare, ratio), 1)


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ijk,ijk->i", first, second)
