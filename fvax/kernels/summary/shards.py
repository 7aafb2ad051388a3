"""Reduce rows to a summary that can give the moments of any union of shards.

A summary holds the rows themselves while they are smaller than their shards' moments, and the
moments after that. All that follows it is independent of the number of rows.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.sparse import issparse

from fvax.kernels.absorption import Gram
from fvax.kernels.linalg import squares
from fvax.kernels.summary.conditioning import (
    Conditioning,
    Origin,
    complete,
    condition,
    strong_columns,
)
from fvax.kernels.summary.levels import Coding, LevelSums, References
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.rows import Rows, by_encoder, take_rows

# Rows are gathered, shifted and multiplied in slabs of about this many numbers, to stay in cache.
_SLAB = 2**18
_SPARSE_SLABS = 16
_TABLE = 2**22
# With fewer, adding up the shards of a set is slower than multiplying its rows.
_ROWS_PER_SHARD = 8


@dataclass(frozen=True)
class Sets:
    """The shard of each row, and its cell: the set of units that tests take it with."""

    shard: np.ndarray
    n_shards: int
    cell: np.ndarray
    n_cells: int

    @property
    def both(self) -> np.ndarray:
        return self.shard.astype(np.int64) * self.n_cells + self.cell


@dataclass(frozen=True)
class KeptRows:
    """Shifted and weighted rows in the summary's basis, and the shard and the cell of each."""

    x: np.ndarray
    y: np.ndarray
    shard: np.ndarray | None = None
    cell: np.ndarray | None = None

    def by_shard(self, n_shards: int) -> Moments:
        return self.by(self.shard, n_shards)

    def by(self, key: np.ndarray | None, count: int) -> Moments:
        rows = (key == own for own in range(count))
        first, *rest = (Moments.of(self.x[own], self.y[own]) for own in rows)
        return first.map(lambda *sums: np.stack(sums), *rest)


@dataclass(frozen=True)
class Summary:
    total: Moments
    shards: Moments | KeptRows
    conditioning: Conditioning
    # (shard, encoder, latent, latent) products within each encoder, until directions are chosen.
    target_blocks: np.ndarray | None = None
    levels: LevelSums | None = None  # of the labels that are kept as codes
    cells: Moments | None = None  # by cell, unless the rows are kept

    def subset(self, chosen: np.ndarray) -> Moments:
        """The moments of the shards marked in the boolean `chosen`."""
        if 2 * np.count_nonzero(chosen) > len(chosen):
            return self.total - self.subset(~chosen)
        if isinstance(self.shards, Moments):
            return self.shards.map(partial(_sum_of, shards=np.flatnonzero(chosen)))
        rows = np.flatnonzero(chosen[self.shards.shard])
        return Moments.of(take_rows(self.shards.x, rows), take_rows(self.shards.y, rows))

    def target_products(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `xy` and `yy` of that subset, without the cost of its `xx`."""
        if 2 * np.count_nonzero(chosen) > len(chosen):
            xy, yy = self.target_products(~chosen)
            return self.total.xy - xy, self.total.yy - yy
        if isinstance(self.shards, Moments):
            shards = np.flatnonzero(chosen)
            return _sum_of(self.shards.xy, shards), _sum_of(self.shards.yy, shards)
        rows = np.flatnonzero(chosen[self.shards.shard])
        y = take_rows(self.shards.y, rows)
        return take_rows(self.shards.x, rows).T @ y, squares(y)

    def gram(self, chosen: np.ndarray | None = None) -> Gram:
        """The products among the basis and the levels, over these shards or all."""
        xx = (self.total if chosen is None else self.subset(chosen)).xx
        if self.levels is None:
            return Gram.of_dense(xx)
        zz, zx = self.levels.design_products(chosen)
        return Gram(xx, zx.T, zx, zz, self.levels.coding.label)

    def products(self, chosen: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Their (column, target) products with the targets, and the targets' squares."""
        xy, yy = (self.total.xy, self.total.yy) if chosen is None else self.target_products(chosen)
        return xy if self.levels is None else np.vstack(
            [xy, self.levels.target_products(chosen)]
        ), yy

    def design_gram(self, references: References, chosen: np.ndarray | None = None) -> Gram:
        """As `gram`, for the design's own columns and their references."""
        gram, mix = self.gram(chosen), references.conditioning(self.conditioning).mix
        if mix is None:
            return gram
        zx = gram.zx @ mix
        return replace(gram, xx=mix.T @ gram.xx @ mix, xz=zx.T, zx=zx)

    def design_products(
        self, references: References, chosen: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `products`, for those columns."""
        (xy, yy), mix = self.products(chosen), references.conditioning(self.conditioning).mix
        return xy if mix is None else np.vstack([mix.T @ xy[: len(mix)], xy[len(mix) :]]), yy

    def with_sets(self, sets: Sets) -> "Summary":
        """Kept rows, now with their shards and cells."""
        assert isinstance(self.shards, KeptRows)
        levels = self.levels and replace(self.levels, place=sets.both, n_cells=sets.n_cells)
        return replace(
            self, shards=replace(self.shards, shard=sets.shard, cell=sets.cell), levels=levels
        )


def tabulate(summary: Summary, n_shards: int) -> Summary:
    """The summary as moments by shard, if small: the many sets of a search are then only sums."""
    kept, total = summary.shards, summary.total
    size = n_shards * (total.xx.size + total.xy.size)
    if not isinstance(kept, KeptRows) or len(kept.x) < _ROWS_PER_SHARD * n_shards:
        return summary
    if size <= max(_TABLE, kept.x.size + kept.y.size):
        return replace(summary, shards=kept.by_shard(n_shards))
    return summary


def keep_rows(rows: Rows, origins: tuple[Origin, Origin], coding: Coding) -> Summary:
    """Summarise all the rows by keeping them."""
    x, y = rows.shifted(origins)
    x, gram, conditioning = condition(x, origins[0])
    counted = Moments.of(x[:, :1], y)
    levels = LevelSums.of_rows(coding, rows.codes, x, y) if coding.sizes else None
    total = replace(counted, xx=gram, xy=x.T @ y)
    return Summary(total, KeptRows(x, y), conditioning, levels=levels)


def accumulate(
    rows: Rows,
    origins: tuple[Origin, Origin],
    coding: Coding,
    sets: Sets,
    n_blocks: int,
) -> Summary | None:
    """Summarise a chunk of rows by shard; None if they have no weight.

    Products among the targets are kept within each of `n_blocks` equal blocks, if any.
    """
    shards, cells, blocks = _sums(rows, origins, sets, n_blocks)
    gram = shards.xx.sum(0)
    if not gram[0, 0]:
        return None
    conditioning = Conditioning.own(np.diag(gram), origins[0])
    strong = strong_columns(gram, conditioning.noise)
    if len(strong) == len(gram) and not coding.sizes:
        return _of_shards(shards, conditioning, blocks, None, cells)
    x, y = rows.shifted(origins)
    if len(strong) < len(gram):
        x, conditioning = complete(x, strong, gram[np.ix_(strong, strong)], conditioning)
        if x.shape[1] == len(strong):
            shards, cells = shards.of_columns(strong), cells.of_columns(strong)
        else:
            kept = KeptRows(x, y)
            shards, cells = kept.by(sets.shard, sets.n_shards), kept.by(sets.cell, sets.n_cells)
    levels = None
    if coding.sizes:
        levels = LevelSums.of_rows(coding, rows.codes, x, y).reduced(sets.both, sets.n_cells)
    return _of_shards(shards, conditioning, blocks, levels, cells)


def merge(first: Summary | None, second: Summary | None, origin: Origin) -> Summary | None:
    """The summary of two accumulated chunks together."""
    if first is None or second is None:
        return first or second
    assert isinstance(first.shards, Moments) and isinstance(second.shards, Moments)
    assert first.cells and second.cells
    blocks = first.target_blocks
    if blocks is not None:
        blocks = blocks + second.target_blocks
    if first.conditioning.mix is None and second.conditioning.mix is None:
        total = first.total + second.total
        conditioning = Conditioning.own(np.diag(total.xx), origin)
        levels = first.levels and second.levels and first.levels + second.levels
        shards, cells = first.shards + second.shards, first.cells + second.cells
        return Summary(total, shards, conditioning, blocks, levels, cells)
    # A chunk's triangular factor stands in for its rows, so the joint basis needs no second pass.
    roots = [np.linalg.cholesky(chunk.total.xx).T for chunk in (first, second)]
    stand_ins = [
        root if chunk.conditioning.mix is None else root @ chunk.conditioning.mix
        for root, chunk in zip(roots, (first, second), strict=True)
    ]
    joint, _, conditioning = condition(np.vstack(stand_ins), origin)
    changes = list(map(np.linalg.solve, roots, np.split(joint, [len(roots[0])])))
    shards = first.shards.rebased(changes[0]) + second.shards.rebased(changes[1])
    levels = None
    if first.levels and second.levels:
        levels = first.levels.rebased(changes[0]) + second.levels.rebased(changes[1])
    cells = first.cells.rebased(changes[0]) + second.cells.rebased(changes[1])
    return _of_shards(shards, conditioning, blocks, levels, cells)


def with_weight(summary: Summary | None) -> Summary:
    """The summary of all the rows, if any has weight. Lazy weights are first seen here."""
    if summary is None or not summary.total.count:
        raise ValueError("All the weights are zero. Give at least two rows a positive weight.")
    return summary


def _sum_of(sums: np.ndarray, shards: np.ndarray) -> np.ndarray:
    total = np.zeros(sums.shape[1:])
    for shard in shards:
        total += sums[shard]
    return total


def _of_shards(
    shards: Moments,
    conditioning: Conditioning,
    blocks: np.ndarray | None,
    levels: LevelSums | None,
    cells: Moments,
) -> Summary:
    return Summary(
        shards.map(lambda sums: sums.sum(0)), shards, conditioning, blocks, levels, cells
    )


def _sums(
    rows: Rows, origins: tuple[Origin, Origin], sets: Sets, n_blocks: int
) -> tuple[Moments, Moments, np.ndarray | None]:
    """The moments by shard and by cell, and the targets' blocks by shard."""
    p, m = (len(origin.shift) for origin in origins)
    shards, cells = (
        Moments(*(np.zeros((count, *shape)) for shape in [(p, p), (p, m), (m,), (), ()]))
        for count in (sets.n_shards, sets.n_cells)
    )
    side = m // max(n_blocks, 1)
    blocks = np.zeros((sets.n_shards, n_blocks, side, side)) if n_blocks else None
    keys = sets.both.astype(np.min_scalar_type(sets.n_shards * sets.n_cells))
    order, slab = np.argsort(keys, kind="stable"), max(_SLAB // (p + m), 2 * p, 512)
    if issparse(rows.targets):
        slab *= _SPARSE_SLABS
    # Picking scattered rows out of columns would read them all again for each shard.
    if by_column := rows.by_column:
        rows = rows.taken(order)
    for key, (first, last) in enumerate(pairwise([0, *np.bincount(keys).cumsum().tolist()])):
        shard, cell = divmod(key, sets.n_cells)
        for start in range(first, last, slab):
            at = slice(start, min(start + slab, last))
            if by_column:
                x, y = rows.shifted(origins, at, "F")
            else:
                x, y = rows.taken(order[at]).shifted(origins)
            for name, value in vars(Moments.of(x, y)).items():
                getattr(shards, name)[shard] += value
                getattr(cells, name)[cell] += value
            if blocks is not None:
                stacked = by_encoder(y, n_blocks)
                blocks[shard] += stacked.mT @ stacked
    return shards, cells, blocks
