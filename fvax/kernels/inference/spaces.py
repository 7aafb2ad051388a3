"""A design in orthonormal coordinates, cell by cell, once some coded labels are absorbed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fvax.kernels.absorption import Levels
from fvax.kernels.linalg import (
    diagonal,
    dots,
    invert_lower,
    pivoted_root,
    reciprocal,
    span,
    squares,
    svd,
    times,
)
from fvax.kernels.summary.levels import LevelSums
from fvax.kernels.summary.shards import KeptRows, Summary
from fvax.kernels.tolerances import AGREEMENT, DEPENDENT, RESOLUTION

Sources = frozenset[int]


@dataclass(frozen=True)
class Layout:
    """Where each source of the features lies in a design."""

    n_covariates: int
    source_of: np.ndarray  # (column,)
    coded: tuple[int, ...]  # the sources that are kept as codes
    group_of: np.ndarray  # (source,)
    n_groups: int
    sizes: dict[int, int]  # by label, its levels
    subjects: int | None  # the source that is the subjects' own label
    searched: int = 1  # the dimensions among which the directions were chosen, on the same levels

    @cached_property
    def every(self) -> Sources:
        return frozenset((*self.source_of.tolist(), *self.coded))

    def sources(self, groups: np.ndarray) -> Sources:
        """Those of the groups that are marked."""
        return self.every.intersection(np.flatnonzero(groups[self.group_of]).tolist())

    def columns(self, sources: Sources) -> np.ndarray:
        """Their dense columns, counted from the intercept."""
        marked = np.zeros(len(self.group_of), bool)
        marked[list(sources)] = True
        return 1 + self.n_covariates + np.flatnonzero(marked[self.source_of])


@dataclass(frozen=True)
class Cells:
    """Each cell's products: `left(u)' @ x` and `left(u)' @ y` are those of the columns u.

    They are (cell, row, .) rows, padded with zeros. Where those are many, the products stand in.
    """

    x: np.ndarray
    y: np.ndarray
    are_rows: bool

    @classmethod
    def of(cls, summary: Summary, as_products: bool) -> "Cells":
        moments, kept = summary.cells, summary.shards
        if moments is None:
            assert isinstance(kept, KeptRows) and kept.cell is not None
            sizes = np.bincount(kept.cell)
            if not as_products and sizes.max() <= kept.x.shape[1]:
                order = np.argsort(kept.cell, kind="stable")
                filled = np.arange(sizes.max()) < sizes[:, None]
                x, y = (np.zeros((*filled.shape, own.shape[1])) for own in (kept.x, kept.y))
                x[filled], y[filled] = kept.x[order], kept.y[order]
                return cls(x, y, True)
            moments = kept.by(kept.cell, len(sizes))
        return cls(moments.xx, moments.xy, False)

    def in_basis(self, basis: np.ndarray) -> "Cells":
        x = times(self.x, basis)
        return (
            Cells(x, self.y, True) if self.are_rows else Cells(basis.T @ x, basis.T @ self.y, False)
        )

    def left(self, columns: np.ndarray) -> np.ndarray:
        """(cell, column, row), or (column, row) for all the cells alike."""
        return times(self.x, columns).mT if self.are_rows else columns.T


class Space:
    """Coordinate 0 is the intercept. The others span what the absorbed labels leave of the rest."""

    def __init__(self, summary: Summary, labels: tuple[int, ...], n_covariates: int) -> None:
        """`labels` are counted among the coded ones."""
        self.summary, total, conditioning = summary, summary.total, summary.conditioning
        self.n_covariates, self.labels, self.rank = n_covariates, labels, 0
        self.noise, self.explained = conditioning.noise, np.zeros(len(total.yy))
        if labels:
            root, xy = self._absorb()
            self.noise = np.maximum(self.noise, AGREEMENT * conditioning.size)
        else:
            root, xy = np.linalg.cholesky(total.xx).T, total.xy
            self.basis = invert_lower(root.T[None])[0].T
        self.design = root if conditioning.mix is None else root @ conditioning.mix
        self.y = self.basis.T @ xy
        self.y[0] = total.xy[0] / root[0, 0]
        self._spans: dict[bytes, np.ndarray] = {}

    def _absorb(self) -> tuple[np.ndarray, np.ndarray]:
        """The (coordinate, column) root of what the labels leave, and its products with targets."""
        total, levels = self.summary.total, self._levels
        self.at = np.flatnonzero(np.isin(levels.coding.label, self.labels))
        zz, zx = levels.design_products(None)
        products = np.hstack([zx, levels.target_products(None)])[self.at]
        mean = np.append(total.xx[0], total.xy[0]) / total.weight
        products -= zx[self.at, :1] * mean
        system = Levels(zz[self.at][:, self.at], levels.coding.label[self.at])
        fitted, self.rank = system.solve(products, 0), system.rank - 1
        k = len(total.xx)
        self.of_x, self.of_y = fitted[:, :k], fitted[:, k:]
        self.explained = dots(products[:, k:], self.of_y)
        xx = total.centred()[0] - products[:, 1:k].T @ self.of_x[:, 1:]
        size = np.sqrt(diagonal(total.xx)[1:])
        left, pivots = pivoted_root(xx / size / size[:, None], DEPENDENT)
        root = np.vstack(
            [total.xx[0] / np.sqrt(total.weight), np.pad(left * size, [(0, 0), (1, 0)])]
        )
        pivots = np.append(0, pivots + 1)
        self.basis = np.zeros((k, len(root)))
        self.basis[pivots] = invert_lower(root[:, pivots].T[None])[0].T
        return root, total.xy - products[:, :k].T @ self.of_y

    @property
    def _levels(self) -> LevelSums:
        assert self.summary.levels is not None
        return self.summary.levels

    @cached_property
    def _by_cell(self) -> tuple[Cells, np.ndarray | None]:
        """And the (cell, coordinate, coordinate) squares that the labels fit of each cell alone."""
        cells = Cells.of(self.summary, as_products=bool(self.labels))
        if not self.labels:
            return cells.in_basis(self.basis), None
        levels, xx, xy, fitted = self._levels.by_cell(), [], [], []
        counts = levels.design_products(None)[1][self.at, :1]
        for chosen, own_xx, own_xy in zip(
            np.eye(len(cells.x), dtype=bool), cells.x, cells.y, strict=True
        ):
            zz, zx = levels.design_products(chosen)
            zx = zx[self.at]
            left = zx - zz[self.at][:, self.at] @ self.of_x
            xx.append(own_xx - self.of_x.T @ zx - left.T @ self.of_x)
            xy.append(
                own_xy - self.of_x.T @ levels.target_products(chosen)[self.at] - left.T @ self.of_y
            )
            left = left @ self.basis
            fitted.append(left.T @ (left * reciprocal(counts, counts > 0)))
        return Cells(np.array(xx), np.array(xy), False).in_basis(self.basis), np.array(fitted)

    @property
    def cells(self) -> Cells:
        return self._by_cell[0]

    @cached_property
    def constants(self) -> tuple[np.ndarray, np.ndarray]:
        """The `left` of the intercept, and its (cell, coordinate) products."""
        one = self.cells.left(np.eye(len(self.design), 1))
        return one, (one @ self.cells.x)[:, 0]

    def absorbed_leverage(self, columns: np.ndarray) -> np.ndarray | float:
        """(cell,) how much of these columns' squares in each cell the labels would fit there."""
        fitted = self._by_cell[1]
        return 0.0 if fitted is None else np.einsum("ckw,kw->c", fitted @ columns, columns)

    def spanning(self, columns: np.ndarray) -> np.ndarray:
        """An orthonormal basis of the intercept, the covariates and these columns."""
        if (key := columns.tobytes()) not in self._spans:
            every = np.append(1 + np.arange(self.n_covariates), columns)
            first = np.eye(len(self.design), 1)
            if len(every) == self.design.shape[1] - 1:
                self._spans[key] = np.eye(len(self.design))
            else:
                self._spans[key] = np.hstack([first, self.beyond(first, every)])
        return self._spans[key]

    def beyond(self, basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """An orthonormal basis of what these columns add to another."""
        own = self.design[:, columns]
        # The same floor as among all the columns, whose rounding the basis carries.
        floor = RESOLUTION * np.sqrt(squares(own))
        for _ in range(2):
            own = own - basis @ (basis.T @ own)
        return span(own, np.maximum(self.noise[columns], floor) + self._carried(basis, columns))

    def _carried(self, basis: np.ndarray, columns: np.ndarray) -> np.ndarray | float:
        """A column that others reproduce is left with their rounding error too."""
        if basis.shape[1] == 1 or len(self.design) == self.design.shape[1]:
            return 0.0
        size = self.summary.conditioning.size
        return size[columns] * (self.noise * reciprocal(size, size > self.noise)).max()

    def own_to(self, columns: np.ndarray) -> np.ndarray:
        """An orthonormal basis of what these columns add to all the others."""
        inverse, null = self._inverse
        own = inverse[columns].T
        if null.size:
            involvement, turn = np.linalg.eigh(null[columns] @ null[columns].T)
            own = own @ turn[:, involvement < AGREEMENT]
        return np.linalg.qr(own).Q

    @cached_property
    def _inverse(self) -> tuple[np.ndarray, np.ndarray]:
        """The design's (column, coordinate) pseudo-inverse, and its (column, .) null vectors."""
        k, p = self.design.shape
        if k == p and self.summary.conditioning.mix is None:
            return self.basis, np.empty((p, 0))
        size = self.summary.conditioning.size
        norms = np.sqrt(squares(self.design[1:]))
        unit = reciprocal(size, norms > self.noise)
        unit[0] = 1 / size[0]
        left, singular, right = svd(self.design * unit, full=True)
        return right[:k].T / singular @ left.T, right[k:].T
