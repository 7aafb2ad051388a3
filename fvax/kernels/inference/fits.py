"""Least-squares fits on sets of sources, and what they leave of a label's levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fvax.kernels.inference.spaces import Layout, Sources, Space
from fvax.kernels.linalg import reciprocal, squares, times
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import AGREEMENT, NO_VARIANCE

_KEPT = 4  # fits, each of which may hold residuals


@dataclass(frozen=True)
class Fit:
    """The least-squares fit on some sources."""

    space: Space
    basis: np.ndarray  # (coordinate, column), orthonormal

    @property
    def rank(self) -> int:
        return self.basis.shape[1] + self.space.rank

    @cached_property
    def coefficients(self) -> np.ndarray:
        return self.basis.T @ self.space.y

    @cached_property
    def left(self) -> np.ndarray:
        """(direction,) residual squares."""
        total = self.space.summary.total.yy
        left = total - self.space.explained - squares(self.coefficients)
        return np.where(left > NO_VARIANCE * total, left, 0)

    @cached_property
    def columns(self) -> np.ndarray:
        """The basis, as the cells hold it."""
        x = self.space.cells.x
        return (
            x if len(self.basis) == self.basis.shape[1] and self.is_plain else times(x, self.basis)
        )

    @cached_property
    def hat(self) -> np.ndarray:
        """(cell, row, row) the blocks of its hat matrix, if the cells hold rows."""
        return self.columns @ self.columns.mT

    @property
    def is_plain(self) -> bool:
        return bool((self.basis.diagonal() == 1).all())

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.space.cells.y - times(self.columns, self.coefficients)


@dataclass(frozen=True)
class LevelsLeft:
    """What a fit leaves of one label's indicators. B holds the products among those residuals."""

    products: np.ndarray  # (level, coordinate) of the indicators themselves
    norms: np.ndarray  # (level,) the diagonal of B
    spread: float  # the trace of B²
    with_targets: np.ndarray  # (level, direction)


class Fits:
    """Keeps the latest fits, since neighbouring hypotheses share them."""

    def __init__(self, summary: Summary, layout: Layout) -> None:
        self.summary, self.layout = summary, layout
        self.n_fixed = summary.levels.coding.n_covariates if summary.levels else 0
        self._spaces: dict[tuple[int, ...], Space] = {}
        self._fits: dict[Sources, Fit] = {}

    def labels(self, sources: Sources) -> tuple[int, ...]:
        """The coded labels of the covariates, and of these sources."""
        own = (self.n_fixed + i for i, j in enumerate(self.layout.coded) if j in sources)
        return (*range(self.n_fixed), *own)

    def __call__(self, sources: Sources) -> Fit:
        if sources not in self._fits:
            if (labels := self.labels(sources)) not in self._spaces:
                self._spaces[labels] = Space(self.summary, labels, self.layout.n_covariates)
            space = self._spaces[labels]
            if len(self._fits) > _KEPT:
                del self._fits[next(iter(self._fits))]
            self._fits[sources] = Fit(space, space.spanning(self.layout.columns(sources)))
        return self._fits[sources]

    def levels_left(self, label: int, fit: Fit) -> LevelsLeft:
        """A one-hot label's reference comes last."""
        space, levels = fit.space, self.summary.levels
        if levels is None or label not in self.layout.coded:
            products = space.design[:, self.layout.columns(frozenset([label]))].T
            products = np.vstack([products, -products.sum(0)])
            left = products - products @ fit.basis @ fit.basis.T
            spread = ((left @ left.T) ** 2).sum()
            return LevelsLeft(products, squares(left.T), spread, left @ space.y)
        at = levels.coding.label == self.n_fixed + self.layout.coded.index(label)
        zz, zx = (own[at] for own in levels.design_products(None))
        counts, zy, absorbed = zx[:, 0], levels.target_products(None)[at], 0.0
        if space.labels:
            link, sizes = zz[:, space.at], levels.design_products(None)[1][space.at, 0]
            zx, zy = zx - link @ space.of_x, zy - link @ space.of_y
            # Exact for one absorbed label, whose levels hold the intercept too.
            absorbed = (
                link**2 @ reciprocal(sizes, sizes > 0) - counts**2 / self.summary.total.weight
            )
        products = zx @ space.basis
        fitted = products @ fit.basis
        norms = squares(fitted.T)
        spread = counts @ (counts - 2 * norms) + ((fitted.T @ fitted) ** 2).sum()
        left = np.maximum(counts - norms - absorbed, 0)
        return LevelsLeft(products, left, spread, zy - fitted @ fit.coefficients)


def added_correlations(
    summary: Summary, layout: Layout, after: np.ndarray, source_of: np.ndarray
) -> np.ndarray:
    """(direction, feature) correlations of levels, net of all that their group enters after.

    They are NaN for numbers, and for a group that waits for no other.
    """
    fits, found = Fits(summary, layout), np.full((len(summary.total.yy), len(source_of)), np.nan)
    for label in layout.every.intersection(layout.sizes):
        if (earlier := after[layout.group_of[label]]).any():
            fit, at = fits(layout.sources(earlier)), np.flatnonzero(source_of == label)
            own = fits.levels_left(label, fit)
            live = own.norms > AGREEMENT * summary.total.weight / summary.total.count
            scale = np.outer(reciprocal(own.norms, live), reciprocal(fit.left, fit.left > 0))
            found[:, at] = np.clip(own.with_targets * np.sqrt(scale), -1, 1)[: len(at)].T
    return found
