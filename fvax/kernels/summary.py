"""Reduce rows to a summary that can give the moments of any union of cells.

A summary holds the rows themselves while they are smaller than their cells' moments, and the
moments after that. All that follows it is independent of the number of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np

from fvax.kernels.basis import Basis, Origin, complete, condition, strong_columns
from fvax.kernels.moments import Moments

# Rows are gathered, shifted and multiplied in slabs of about this many numbers, to stay in cache.
_SLAB = 2**18
_TABLE = 2**22


@dataclass(frozen=True)
class Rows:
    """Rows as they were given: (n, .) design columns in parts, targets, and weights."""

    design: Sequence[np.ndarray]
    targets: np.ndarray
    weights: np.ndarray | None

    def __len__(self) -> int:
        return len(self.targets)

    def origins(self, x_precision: np.ndarray, y_precision: float) -> tuple[Origin, Origin]:
        """The origins of the design, intercept first, and of the targets."""
        usable = self.weights is not None and self.weights.any()
        weights = np.asarray(self.weights) if usable else np.ones(len(self))
        *x, y = (weights / weights.sum() @ part for part in (*self.design, self.targets))
        return Origin(np.concatenate([[0], *x]), np.append(0, x_precision)), Origin(y, y_precision)

    @property
    def by_column(self) -> bool:
        """Whether the widest part lies column by column in memory, as a frame's values do."""
        return _by_column(max((*self.design, self.targets), key=np.size))

    def taken(self, order: np.ndarray) -> "Rows":
        *design, targets = (_take(part, order) for part in (*self.design, self.targets))
        return Rows(design, targets, None if self.weights is None else self.weights[order])

    def shifted(
        self,
        origins: tuple[Origin, Origin],
        at: slice = slice(None),
        layout: Literal["C", "F"] = "C",
    ) -> tuple[np.ndarray, np.ndarray]:
        """Float64 (n, p) design and (n, m) target rows, shifted and times their root weights."""
        y = np.subtract(self.targets[at], origins[1].shift, order=layout)
        x = np.empty((len(y), len(origins[0].shift)), order=layout)
        x[:, 0], start = 1, 1
        for part in self.design:
            columns = slice(start, start := start + part.shape[1])
            np.subtract(part[at], origins[0].shift[columns], out=x[:, columns])
        if self.weights is not None:
            root = np.sqrt(self.weights[at])[:, None]
            x *= root
            y *= root
        return x, y


@dataclass(frozen=True)
class Held:
    """Shifted and weighted rows in the summary's basis, and the cell of each."""

    x: np.ndarray
    y: np.ndarray
    cell: np.ndarray | None = None

    def by_cell(self, n_cells: int) -> Moments:
        rows = (self.cell == cell for cell in range(n_cells))
        first, *rest = (Moments.of(self.x[own], self.y[own]) for own in rows)
        return first.map(lambda *sums: np.stack(sums), *rest)


@dataclass(frozen=True)
class Summary:
    total: Moments
    cells: Moments | Held
    basis: Basis
    # (cell, encoder, latent, latent) products within each encoder, until directions are chosen.
    target_blocks: np.ndarray | None = None

    def subset(self, chosen: np.ndarray) -> Moments:
        """The moments of the cells marked in the boolean `chosen`."""
        if 2 * np.count_nonzero(chosen) > len(chosen):
            return self.total - self.subset(~chosen)
        if isinstance(self.cells, Moments):
            return self.cells.map(partial(_sum_of, cells=np.flatnonzero(chosen)))
        rows = np.flatnonzero(chosen[self.cells.cell])
        return Moments.of(_take(self.cells.x, rows), _take(self.cells.y, rows))

    def with_cells(self, cell: np.ndarray) -> "Summary":
        """Held rows, now with the (n,) cell of each."""
        assert isinstance(self.cells, Held)
        return replace(self, cells=replace(self.cells, cell=cell))


def tabulate(summary: Summary, n_cells: int) -> Summary:
    """The summary as moments by cell, if small: the many sets of a search are then only sums."""
    held, total = summary.cells, summary.total
    if isinstance(held, Held) and n_cells * (total.xx.size + total.xy.size) <= _TABLE:
        return replace(summary, cells=held.by_cell(n_cells))
    return summary


def hold(rows: Rows, origins: tuple[Origin, Origin]) -> Summary:
    """Summarise all the rows by keeping them."""
    x, y = rows.shifted(origins)
    x, gram, basis = condition(x, origins[0])
    counted = Moments.of(x[:, :1], y)
    return Summary(replace(counted, xx=gram, xy=x.T @ y), Held(x, y), basis)


def accumulate(
    rows: Rows, origins: tuple[Origin, Origin], cell: np.ndarray, n_cells: int, n_blocks: int
) -> Summary | None:
    """Summarise a chunk of rows by cell; None if they have no weight.

    Products among the targets are kept within each of `n_blocks` equal blocks, if any.
    """
    cells, blocks = _cell_sums(rows, origins, cell, n_cells, n_blocks)
    gram = cells.xx.sum(0)
    if not gram[0, 0]:
        return None
    basis = Basis.own(np.diag(gram), origins[0])
    strong = strong_columns(gram, basis.noise)
    if len(strong) < len(gram):
        x, y = rows.shifted(origins)
        x, basis = complete(x, strong, gram[np.ix_(strong, strong)], basis)
        if x.shape[1] == len(strong):
            xx = cells.xx.take(strong, axis=1).take(strong, axis=2)
            cells = replace(cells, xx=xx, xy=cells.xy[:, strong])
        else:
            cells = Held(x, y, cell).by_cell(n_cells)
    return _of_cells(cells, basis, blocks)


def merge(first: Summary | None, second: Summary | None, origin: Origin) -> Summary | None:
    """The summary of two accumulated chunks together."""
    if first is None or second is None:
        return first or second
    assert isinstance(first.cells, Moments) and isinstance(second.cells, Moments)
    blocks = first.target_blocks
    if blocks is not None:
        blocks = blocks + second.target_blocks
    if first.basis.mix is None and second.basis.mix is None:
        total = first.total + second.total
        basis = Basis.own(np.diag(total.xx), origin)
        return Summary(total, first.cells + second.cells, basis, blocks)
    # A chunk's triangular factor stands in for its rows, so the joint basis needs no second pass.
    roots = [np.linalg.cholesky(chunk.total.xx).T for chunk in (first, second)]
    stand_ins = [
        root if chunk.basis.mix is None else root @ chunk.basis.mix
        for root, chunk in zip(roots, (first, second), strict=True)
    ]
    joint, _, basis = condition(np.vstack(stand_ins), origin)
    changes = map(np.linalg.solve, roots, np.split(joint, [len(roots[0])]))
    cells = first.cells.rebased(next(changes)) + second.cells.rebased(next(changes))
    return _of_cells(cells, basis, blocks)


def with_weight(summary: Summary | None) -> Summary:
    """The summary of all the rows, if any has weight. Lazy weights are first seen here."""
    if summary is None or not summary.total.count:
        raise ValueError("All the weights are zero. Give at least two rows a positive weight.")
    return summary


def by_encoder(targets: np.ndarray, n_encoders: int) -> np.ndarray:
    """A view of (..., n, encoder * latent) as (..., encoder, n, latent)."""
    return targets.reshape(*targets.shape[:-1], n_encoders, -1).swapaxes(-2, -3)


def _by_column(matrix: np.ndarray) -> bool:
    return matrix.strides[0] < matrix.strides[1]


def _take(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`matrix[rows]`, in the same layout. `take` is faster, but first makes a contiguous copy."""
    if matrix.flags.c_contiguous:
        return matrix.take(rows, axis=0)
    if not _by_column(matrix) or len(rows) < len(matrix) // 2:
        return matrix[rows]
    taken = np.empty((len(rows), matrix.shape[1]), matrix.dtype, "F")
    for column, out in zip(matrix.T, taken.T, strict=True):
        column.take(rows, out=out, mode="clip")
    return taken


def _sum_of(sums: np.ndarray, cells: np.ndarray) -> np.ndarray:
    total = np.zeros(sums.shape[1:])
    for cell in cells:
        total += sums[cell]
    return total


def _of_cells(cells: Moments, basis: Basis, blocks: np.ndarray | None) -> Summary:
    return Summary(cells.map(lambda sums: sums.sum(0)), cells, basis, blocks)


def _cell_sums(
    rows: Rows, origins: tuple[Origin, Origin], cell: np.ndarray, n_cells: int, n_blocks: int
) -> tuple[Moments, np.ndarray | None]:
    p, m = (len(origin.shift) for origin in origins)
    sums = Moments(*(np.zeros((n_cells, *shape)) for shape in [(p, p), (p, m), (m,), (), ()]))
    blocks = np.zeros((n_cells, n_blocks, m // n_blocks, m // n_blocks)) if n_blocks else None
    order = np.argsort(cell.astype(np.min_scalar_type(n_cells)), kind="stable")
    slab = max(_SLAB // (p + m), 2 * p, 512)
    # Picking scattered rows out of columns would read them all again for each cell.
    if by_column := rows.by_column:
        rows = rows.taken(order)
    for c, (first, last) in enumerate(pairwise([0, *np.bincount(cell).cumsum()])):
        for start in range(first, last, slab):
            at = slice(start, min(start + slab, last))
            if by_column:
                x, y = rows.shifted(origins, at, "F")
            else:
                x, y = rows.taken(order[at]).shifted(origins)
            for name, value in vars(Moments.of(x, y)).items():
                getattr(sums, name)[c] += value
            if blocks is not None:
                stacked = by_encoder(y, n_blocks)
                blocks[c] += stacked.mT @ stacked
    return sums, blocks
