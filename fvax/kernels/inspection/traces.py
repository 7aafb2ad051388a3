"""Reduce slabs of rows to the little that an inspection needs, whatever the chunks."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, issparse

from fvax.kernels.inspection.outliers import Tails, rows_to_keep
from fvax.kernels.summary.rows import Rows

SAMPLED_ROWS = 2048
# A wider latent is folded into this many columns with random signs, which keeps shares of variance.
_FOLDED_COLUMNS = 64
_IN_CACHE = 2**16  # numbers


@dataclass(frozen=True)
class Scope:
    """What to inspect. Columns are positions in the design."""

    n_rows: int
    n_encoders: int
    n_latent: int
    numeric: np.ndarray  # the columns that are numbers as the user gave them
    sampled_rows: np.ndarray  # ascending
    sampled_columns: np.ndarray  # ascending; they include `numeric`, unless no row is sampled


@dataclass(frozen=True)
class LatentTrace:
    """Some columns of the latent in one slab, less their centre."""

    squares: np.ndarray  # (encoder, row) squared distances
    moments: np.ndarray  # (2, encoder, latent) weighted sums, and sums of squares
    sample: np.ndarray  # (sampled row, encoder, folded column)

    def beside(self, other: "LatentTrace") -> "LatentTrace":
        """With the columns that follow."""
        moments = np.concatenate([self.moments, other.moments], axis=2)
        return LatentTrace(self.squares + other.squares, moments, self.sample + other.sample)


@dataclass(frozen=True)
class Trace:
    """A run of rows. Those of zero weight are left out."""

    latent: Tails  # a column for each encoder
    features: Tails  # one for each numeric column
    moments: np.ndarray
    # The sampled rows' numbers, weights, design columns and folded latent.
    sample: tuple[np.ndarray, ...]

    def followed_by(self, other: "Trace", scope: Scope) -> "Trace":
        return Trace(
            self.latent.merged(other.latent, rows_to_keep(scope.n_rows, scope.n_encoders)),
            self.features.merged(other.features, rows_to_keep(scope.n_rows, len(scope.numeric))),
            self.moments + other.moments,
            tuple(map(np.concatenate, zip(self.sample, other.sample, strict=True))),
        )

    @property
    def variances(self) -> np.ndarray:
        """(encoder, latent) sums of squares about the mean."""
        return self.moments[1] - self.moments[0] ** 2 / self.latent.weight


def centres(leading: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Rough means of the design's columns and of the targets."""
    design, targets = leading.origins(np.empty(0), 0)
    return design.shift[1:], targets.shift


def trace_latent(
    rows: Rows, centre: np.ndarray, scope: Scope, at: slice, first: int
) -> LatentTrace:
    """Trace the slab `at`, whose targets are each encoder's columns from `first` on."""
    n, shape = len(rows), (scope.n_encoders, rows.targets.shape[1] // scope.n_encoders)
    weights, sampled = _weights(rows), _sampled(scope, at)
    width = min(scope.n_latent, _FOLDED_COLUMNS)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], first + shape[1])[first:]
    fold = signs[:, None] * ((first + np.arange(shape[1]))[:, None] % width == np.arange(width))
    if issparse(rows.targets):
        return _trace_sparse(rows.targets.astype(float), centre, weights, sampled, fold)
    squares, moments = np.empty((n, shape[0])), np.zeros((2, len(centre)))
    sample = np.empty((len(sampled), shape[0], width))
    step = max(_IN_CACHE // len(centre), 64)
    for run in (slice(start, start + step) for start in range(0, n, step)):
        y = rows.targets[run] - centre
        own = slice(*sampled.searchsorted([run.start, run.stop]))
        picked = y[sampled[own] - run.start].reshape(-1, shape[1])
        sample[own] = (picked @ fold).reshape(-1, shape[0], width)
        moments[0] += weights[run] @ y
        moments[1] += weights[run] @ np.square(y, out=y)
        squares[run] = y.reshape(len(y), *shape).sum(2)
    return LatentTrace(squares.T, moments.reshape(2, *shape), sample)


def _trace_sparse(
    y: csr_array, centre: np.ndarray, weights: np.ndarray, sampled: np.ndarray, fold: np.ndarray
) -> LatentTrace:
    """Of one encoder. Only the entries that it holds differ from those of a row of zeros."""
    at = centre[y.indices]
    excess = csr_array((y.data * (y.data - 2 * at), y.indices, y.indptr), y.shape)
    moments = weights @ y - weights.sum() * centre, weights @ excess + weights.sum() * centre**2
    squares = np.maximum(excess.sum(1) + centre @ centre, 0)
    sample = y[sampled] @ fold - centre @ fold
    return LatentTrace(squares[None], np.stack(moments)[:, None], sample[:, None])


def trace_slab(
    rows: Rows, latent: LatentTrace, centre: np.ndarray, scope: Scope, at: slice
) -> Trace:
    """The slab's trace, from its design and the trace of all its latent columns."""
    weights, sampled = _weights(rows), _sampled(scope, at)
    columns = np.vstack([np.empty((0, len(rows))), *(part.T for part in rows.design)])
    squares = columns[scope.numeric]
    squares -= centre[scope.numeric, None]
    np.square(squares, out=squares)
    counted = slice(None) if weights.all() else weights > 0
    numbers = np.arange(at.start, at.stop)
    latent_tails, feature_tails = (
        Tails.of(
            own[:, counted],
            numbers[counted],
            weights[counted],
            rows_to_keep(scope.n_rows, len(own)),
        )
        for own in (latent.squares, squares)
    )
    used = weights[sampled] > 0
    sampled = sampled[used]
    design = columns.take(sampled, axis=1)[scope.sampled_columns].T
    sample = numbers[sampled], weights[sampled], design, latent.sample[used]
    return Trace(latent_tails, feature_tails, latent.moments, sample)


def _weights(rows: Rows) -> np.ndarray:
    return np.ones(len(rows)) if rows.weights is None else rows.weights


def _sampled(scope: Scope, at: slice) -> np.ndarray:
    """The sampled rows' places within the slab."""
    start, stop = scope.sampled_rows.searchsorted([at.start, at.stop])
    return scope.sampled_rows[start:stop] - at.start
