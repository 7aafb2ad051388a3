"""The rows of any union of shards: the real ones, or as few as have the same products."""

from dataclasses import dataclass

import numpy as np

from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import diagonal, pivoted_root, reciprocal, solve_lower, squares
from fvax.kernels.summary.conditioning import Conditioning, Origin
from fvax.kernels.summary.rows import Rows
from fvax.kernels.summary.shards import KeptRows, Summary
from fvax.kernels.tolerances import EXHAUSTED


@dataclass(frozen=True)
class DesignRows:
    """A design's rows, shifted and weighted, for when they are about as few as its columns.

    The targets' summaries must have kept their rows too.
    """

    x: np.ndarray  # (row, column), the intercept first
    shard: np.ndarray
    conditioning: Conditioning

    @classmethod
    def of(cls, rows: Rows, precision: np.ndarray, plan: Plan) -> "DesignRows":
        origins: tuple[Origin, Origin] = rows.origins(precision, 0)
        x, _ = rows.shifted(origins)
        return cls(x, plan.shards(), Conditioning.own(squares(x), origins[0]))


Source = DesignRows | Summary


@dataclass(frozen=True)
class RowSet:
    """One set of rows, and the way to its targets in the same coordinates."""

    chosen: np.ndarray  # (shard,)
    count: float  # real rows of positive weight
    # The positions of real rows; or, for stand-ins, the columns on which they are `triangle`.
    positions: np.ndarray
    triangle: np.ndarray | None = None

    def targets(self, summary: Summary) -> tuple[np.ndarray, np.ndarray]:
        """(row, target) values, and the (target,) squares that lie outside these rows."""
        if self.triangle is None:
            assert isinstance(summary.shards, KeptRows)
            return summary.shards.y[self.positions], np.zeros(summary.total.yy.shape)
        products, yy = summary.target_products(self.chosen)
        (y,) = solve_lower(self.triangle.T[None], products[None, self.positions])
        return y, yy - squares(y)


def row_set(source: Source, chosen: np.ndarray) -> tuple[np.ndarray, RowSet]:
    """The (row, column) design of these shards, intercept first, which the caller may change."""
    if isinstance(source, DesignRows):
        positions = np.flatnonzero(chosen[source.shard] & (source.x[:, 0] > 0))
        return source.x[positions], RowSet(chosen, len(positions), positions)
    moments, mix = source.subset(chosen), source.conditioning.mix
    # Rounding goes by the whole sample's norms, from which a set's may have been subtracted.
    size = np.sqrt(diagonal(source.total.xx))
    unit = reciprocal(size, size > 0)
    root, pivots = pivoted_root(moments.xx * unit * unit[:, None], EXHAUSTED)
    root *= size
    made = RowSet(chosen, float(moments.count), pivots, root[:, pivots])
    return root if mix is None else root @ mix, made
