"""Factorisations of stacks of small symmetric matrices.

NumPy's batched calls release the GIL and SciPy's LAPACK wrappers do not, so the hot paths use
NumPy alone. It has no triangular solver, hence the two here.
"""

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dpstrf

from fvax.kernels.tolerances import DEPENDENT_AFTER_ELIMINATION

_BLOCK = 32
_MANY = 64  # matrices


def diagonal(stack: np.ndarray) -> np.ndarray:
    """A writable view of the diagonals: (..., k, k) -> (..., k)."""
    return np.einsum("...ii->...i", stack)


def squares(columns: np.ndarray) -> np.ndarray:
    """Each column's sum of squares: (..., n, k) -> (..., k)."""
    return np.einsum("...ij,...ij->...j", columns, columns)


def dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each pair of columns' product: (n, k), (n, k) -> (k,)."""
    return np.einsum("ij,ij->j", first, second)


def reciprocal(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """1 / values where `where` holds, and 0 elsewhere."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=where)


def invert_lower(lower: np.ndarray) -> np.ndarray:
    """Invert lower-triangular matrices: (stack, k, k)."""
    stack, k, _ = lower.shape
    if k > _BLOCK:
        return solve_lower(lower, np.broadcast_to(np.eye(k), lower.shape))
    if stack < _MANY:
        return np.linalg.inv(lower)
    if k > 16:  # both diagonal blocks at once, in half as many steps
        half, inverse = (k + 1) // 2, np.zeros(lower.shape)
        top, bottom = (..., slice(half), slice(half)), (..., slice(-half, None), slice(-half, None))
        blocks = invert_lower(np.concatenate([lower[top], lower[bottom]]))
        inverse[top], inverse[bottom] = blocks[:stack], blocks[stack:]
        link = -lower[:, half:, :half] @ blocks[:stack]
        np.matmul(inverse[:, half:, half:], link, out=inverse[:, half:, :half])
        return inverse
    # Substitution by rows, each across the whole stack, is four times as fast as LAPACK's LU.
    inverse = np.zeros_like(lower)
    diagonal(inverse)[:] = 1 / diagonal(lower)
    scaled = lower * -diagonal(inverse)[:, :, None]
    for i in range(1, k):
        np.matmul(scaled[:, i : i + 1, :i], inverse[:, :i, :i], out=inverse[:, i : i + 1, :i])
    return inverse


def solve_lower(lower: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve `lower @ x = right` by blocks: (stack, k, k), (stack, k, m) -> (stack, k, m)."""
    solved = np.empty(right.shape)
    for start in range(0, lower.shape[-1], _BLOCK):
        block = slice(start, start + _BLOCK)
        rest = right[:, block] - lower[:, block, :start] @ solved[:, :start]
        np.matmul(invert_lower(lower[:, block, block]), rest, out=solved[:, block])
    return solved


def factor_and_solve(gram: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Cholesky factors L of (stack, k, k), and `L⁻¹ @ right` for a finite (stack, k, m)."""
    stack, k, m = right.shape
    if m > 16 + k // 2:
        lower = np.linalg.cholesky(gram)
        return lower, solve_lower(lower, right)
    # A few right-hand sides are solved most cheaply as further rows of the factorisation itself.
    bordered = np.zeros((stack, k + m, k + m))
    bordered[:, :k, :k], bordered[:, k:, :k] = gram, right.mT
    diagonal(bordered)[:, k:] = 1e200
    lower = np.linalg.cholesky(bordered)
    return lower[:, :k, :k], lower[:, k:, :k].mT


def pivoted_root(gram: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """A rank-revealing Cholesky factor, stopped at pivots under `tolerance`.

    Returns `root` (rank, k) with `root.T @ root = gram`, and the (rank,) pivot columns, on which
    `root` is upper triangular.
    """
    # LAPACK takes its first pivot whatever the tolerance.
    if not gram.size or diagonal(gram).max() <= tolerance:
        return np.zeros((0, len(gram))), np.zeros(0, int)
    factor, order, rank, _ = dpstrf(gram, tol=tolerance)
    root = np.empty((rank, len(gram)))
    root[:, order - 1] = np.triu(factor[:rank])
    return root, order[:rank] - 1


def least_squares(
    xx: np.ndarray, xy: np.ndarray, norms: np.ndarray, tolerance: float
) -> np.ndarray:
    """(k, m) coefficients from (k, k) and (k, m) products; 0 for columns that others reproduce.

    Those have pivots under `tolerance`, relative to the columns' (k,) squared `norms`.
    """
    scale = np.sqrt(reciprocal(norms, norms > 0))[:, None]
    root, pivots = pivoted_root(xx * scale * scale.T, tolerance)
    lower = root[None, :, pivots].mT
    whitened = solve_lower(lower, (scale * xy)[None, pivots])
    coefficients = np.zeros(xy.shape)
    # Reversing the order of the unknowns makes the upper-triangular system a lower one.
    coefficients[pivots[::-1]] = solve_lower(lower.mT[:, ::-1, ::-1].copy(), whitened[:, ::-1])[0]
    return scale * coefficients


def whitener(gram: np.ndarray, tied: int = 0) -> tuple[np.ndarray, np.ndarray | int]:
    """W with `W @ gram @ W.T` a 0/1 diagonal, and its rank: (stack, k, k) -> the same, (stack,).

    Only the last `tied` columns may depend on others. The scale of `gram` is about 1.
    """
    free = gram.shape[-1] - tied
    if gram.shape[-1] == 1:
        if not tied:
            return 1 / np.sqrt(gram), 1
        live = gram > DEPENDENT_AFTER_ELIMINATION
        return np.sqrt(reciprocal(gram, live)), live[:, 0, 0]
    head = invert_lower(np.linalg.cholesky(gram[:, :free, :free]))
    if not tied:
        return head, free
    link = head @ gram[:, :free, free:]
    spectrum, vectors = np.linalg.eigh(gram[:, free:, free:] - link.mT @ link)
    live = spectrum > DEPENDENT_AFTER_ELIMINATION
    tail = vectors.mT * np.sqrt(reciprocal(spectrum, live))[:, :, None]
    whole = np.zeros(gram.shape)
    whole[:, :free, :free] = head
    whole[:, free:, :free] = -(tail @ link.mT) @ head
    whole[:, free:, free:] = tail
    return whole, free + live.sum(1)


def svd(stack: np.ndarray, full: bool = False) -> tuple[np.ndarray, ...]:
    """NumPy's. Its method can fail where many singular values are equal, as among indicators."""
    try:
        return np.linalg.svd(stack, full_matrices=full)
    except np.linalg.LinAlgError:
        if stack.ndim == 2:
            return scipy.linalg.svd(stack, full_matrices=full, lapack_driver="gesvd")
        return tuple(map(np.stack, zip(*(svd(own, full) for own in stack), strict=True)))


def significant(singular: np.ndarray, width: int) -> np.ndarray:
    """Which singular values stand above rounding, for `width` columns in units of their noise."""
    return singular > 1 + 0.3 * np.sqrt(width)


def span(columns: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """An orthonormal basis of (n, k) columns, less what is below their (k,) noise: (n, rank)."""
    left, singular, _ = svd(columns / noise)
    return left[:, significant(singular, len(noise))]


def times(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`stack @ matrix`, as one product."""
    count, rows, inner = stack.shape
    return (stack.reshape(count * rows, inner) @ matrix).reshape(count, rows, matrix.shape[1])


def upper_root(rows: np.ndarray) -> np.ndarray:
    """(..., n, k) rows, or if they are more than k, just k with the same products."""
    return np.asarray(np.linalg.qr(rows, mode="r")) if rows.shape[-2] > rows.shape[-1] else rows
