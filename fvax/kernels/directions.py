"""Choose the directions of a latent space, and restate a summary along them."""

from dataclasses import replace

import numpy as np

from fvax.kernels.basis import Origin
from fvax.kernels.factors import squares
from fvax.kernels.moments import Moments
from fvax.kernels.summary import Held, Summary, by_encoder

# Past this many latent dimensions, only as many directions as there are rows are listed.
_FULL_SPECTRUM = 2048


def n_principal(n_rows: int, n_latent: int) -> int:
    """How many principal directions a result lists."""
    return n_latent if n_latent <= _FULL_SPECTRUM else min(n_latent, n_rows)


def principal_loadings(summary: Summary, n_encoders: int) -> np.ndarray:
    """(encoder, latent, direction) eigenvectors by falling variance, largest entry positive."""
    total = summary.total
    mean = by_encoder(total.y_mean[None], n_encoders)
    if isinstance(summary.cells, Held):
        rows = by_encoder(summary.cells.y, n_encoders) - summary.cells.x[:, :1] * mean
        if n_principal(*rows.shape[1:]) < rows.shape[2]:
            return with_fixed_signs(np.linalg.svd(rows, full_matrices=False).Vh.mT)
        products = rows.mT @ rows
    else:
        assert summary.target_blocks is not None
        products = summary.target_blocks.sum(0) - total.weight * mean.mT * mean
    return with_fixed_signs(np.linalg.eigh(products).eigenvectors[..., ::-1])


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """(stack, entry, vector) vectors, each turned so that its largest entry is positive."""
    size = np.abs(vectors)
    # The first of near-equal entries decides, so that rounding cannot flip a sign.
    leading = (size >= size.max(1, keepdims=True) * (1 - 1e-6)).argmax(1, keepdims=True)
    return vectors * np.sign(np.take_along_axis(vectors, leading, 1))


def project(summary: Summary, loadings: np.ndarray, origin: Origin) -> Summary:
    """The summary along (encoder, latent, direction) loadings; dead directions become zero."""
    n_encoders = len(loadings)

    def along(targets: np.ndarray) -> np.ndarray:
        turned = (by_encoder(targets, n_encoders) @ loadings).swapaxes(-2, -3)
        return turned.reshape(*targets.shape[:-1], -1)

    total, cells = summary.total, summary.cells
    noise = by_encoder(origin.noise(np.sqrt(total.yy), total.weight)[None], n_encoders)
    # An eigenvalue is only known to within the rounding error of the largest.
    floor = noise**2 @ loadings**2 + 1e-13 * total.yy.reshape(n_encoders, 1, -1).sum(2)[..., None]
    if isinstance(cells, Held):
        cells = replace(cells, y=along(cells.y))
        yy = squares(cells.y)
    else:
        assert summary.target_blocks is not None
        by_cell = np.einsum("celd,eld->ced", summary.target_blocks @ loadings, loadings)
        cells = replace(cells, xy=along(cells.xy), yy=by_cell.reshape(len(by_cell), -1))
        yy = cells.yy.sum(0)
    total = replace(total, xy=along(total.xy), yy=yy)
    return _silence(Summary(total, cells, summary.basis), floor.ravel())


def keep_axes(summary: Summary, origin: Origin) -> Summary:
    """The summary along the latent axes as they are; dead ones become zero."""
    total = summary.total
    floor = origin.noise(np.sqrt(total.yy), total.weight) ** 2 + 1e-13 * total.yy
    return _silence(summary, floor)


def _silence(summary: Summary, floor: np.ndarray) -> Summary:
    live = variances(summary) > floor
    if live.all():
        return summary

    def silenced(moments: Moments) -> Moments:
        return replace(moments, xy=moments.xy * live, yy=moments.yy * live)

    cells = summary.cells
    cells = replace(cells, y=cells.y * live) if isinstance(cells, Held) else silenced(cells)
    return Summary(silenced(summary.total), cells, summary.basis)


def variances(summary: Summary) -> np.ndarray:
    """(direction,) sums of squares about the mean."""
    return summary.total.y_squares(summary.total.y_mean)


def part_variances(summary: Summary, parts: np.ndarray) -> np.ndarray:
    """(part, direction) variances with each of the (part, cell) parts left out in turn."""
    total, cells = summary.total, summary.cells
    if isinstance(cells, Held):
        member = parts[:, cells.cell].astype(float)
        y = cells.y - cells.x[:, :1] * total.y_mean
        inside, weight = member @ y**2, member @ cells.x[:, :1] ** 2
    else:
        inside, weight = parts @ cells.y_squares(total.y_mean), parts @ cells.weight[:, None]
    return (variances(summary) - inside) / (total.weight - weight)


def well_separated(variance: np.ndarray, left_out: np.ndarray, n_rows: float) -> np.ndarray:
    """Whether each (..., direction) eigenvalue differs from both neighbours' at the 5% level.

    This is Anderson's test for two equal eigenvalues. Its normal-theory standard error is raised
    to the jackknife's, from (part, ..., direction) `left_out` variances in the same units, when
    heavy tails or dependent rows make that one larger.
    """
    gap = -np.diff(variance)
    normal = (variance[..., 1:] + variance[..., :-1]) / np.sqrt(n_rows)
    jackknife = np.diff(left_out).std(0) * np.sqrt(len(left_out) - 1)
    apart = gap > np.sqrt(-2 * np.log(0.05)) * np.fmax(normal, jackknife)
    apart = np.pad(apart, [(0, 0)] * (apart.ndim - 1) + [(1, 1)], constant_values=True)
    return apart[..., 1:] & apart[..., :-1] & (variance > 0)
