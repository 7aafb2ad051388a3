"""The scores of one hypothesis: each cell's products of its columns with the null residuals."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from fvax.kernels.inference.fits import Fit
from fvax.kernels.inference.tests import FEW_UNITS, Sums, Test
from fvax.kernels.linalg import reciprocal, span, squares, svd, times
from fvax.kernels.tolerances import AGREEMENT

_BATCH = 2**22  # scores
# A column that has over this share of its variance in the units' means differs between them.
_BETWEEN = 0.5
_MOST_LEVERAGE = 0.99

# Some directions, their sums, and their (cell, column, direction) scores.
Batch = tuple[np.ndarray, Sums, np.ndarray | None]


class CellScores:
    """Tested are the orthonormal `added` columns, and the `coded` labels.

    With `gamma`, their coefficients, `base` is the fit that includes them. Else it is the null fit.
    """

    def __init__(
        self, base: Fit, added: np.ndarray, gamma: np.ndarray | None, coded: tuple[int, ...]
    ) -> None:
        self.base, self.added, self.gamma, self.coded = base, added, gamma, coded
        self.cells, self.columns = base.space.cells, added
        self.one, sums = base.space.constants
        self.used = np.flatnonzero(sums[:, 0] > 0)
        self.unit = np.sqrt(reciprocal(sums[:, :1], sums[:, :1] > 0))
        self.constants = sums * self.unit  # (cell, coordinate) of each cell's own, at unit norm
        self.few = len(self.used) < FEW_UNITS

    def between_units(self, test: Test, sums: Sums) -> tuple[Test, Sums]:
        """With few units: test the columns that differ between them, and keep the others."""
        null = self.base.basis
        if self.gamma is not None:
            null = null - self.added @ self.added.T
        differing, self.columns = self._split(self.added)
        if not differing.size:
            return test, sums
        means = (self.constants * self.unit)[self.used]
        given = _span(means @ self._split(null)[0])
        own = means @ differing
        own = _span(own - given @ (given.T @ own))
        residuals = (self._along_constants(self.base.residuals, slice(None)) * self.unit)[self.used]
        gains = own.T @ residuals
        residuals -= given @ (given.T @ residuals) + own @ gains
        between = max(own.shape[1], 1), len(means) - given.shape[1] - own.shape[1]
        products = residuals.T[:, :, None] * residuals.T[:, None]
        return (
            replace(test, between=between),
            replace(sums, mean_gain=squares(gains), mean_residuals=products),
        )

    def batches(self, sums: Sums, n_encoders: int, related: bool) -> Iterator[Batch]:
        """`related` rows may share an effect within each cell."""
        base, every = self.base, np.arange(len(sums.gain)).reshape(n_encoders, -1)
        if not (self.columns.size or self.coded):
            yield every.ravel(), sums, None
            return
        left, own = self.cells.left(self.columns), None
        if self.gamma is not None:  # (cell, column, added column) products, to undo their fit
            same = self.cells.are_rows and not self.few
            own = left @ (left.mT if same else times(self.cells.x, self.added))
        related = related and not self.few
        means = self.constants @ self.columns * related
        within = between = np.ones((len(means), 1, 1))
        if not self.few:
            within, between = self._scales(left, own, means, related)
        levels = _LevelScores(base, self.coded, self.constants, self.unit) if self.coded else None
        width = self.columns.shape[1] + (len(levels.at) if levels else 0)
        step = max(_BATCH // (len(self.used) * max(width, len(self.used) // 8) * n_encoders), 1)
        for start in range(0, every.shape[1], step):
            at = every[:, start : start + step].ravel()
            residuals = base.residuals if len(at) == every.size else base.residuals.take(at, axis=2)
            scores = left @ residuals
            if own is not None and self.gamma is not None:
                scores += own @ self.gamma[:, at]
            parts: list[tuple[np.ndarray, np.ndarray | float, np.ndarray]]
            parts = [(scores, within, means)]
            if levels:
                parts.append((levels(at, residuals), 1.0, levels.means))
            gain = sum(squares(part.sum(0)) for part, *_ in parts)
            by_cell = [squares(part) for part, *_ in parts]
            before = sum(own.sum(0) for own in by_cell)
            if related:
                offsets = self._along_constants(residuals, at)[:, None]
                for part, scale, mean in parts:
                    part *= scale
                    part += (between - scale) * mean[:, :, None] * offsets
                after = sum(squares(part).sum(0) for part, *_ in parts)
            else:
                scores *= within
                after = before + (np.ravel(within) ** 2 - 1) @ by_cell[0]
            batch = sums.map(itemgetter(at))
            if not self.few:
                batch = replace(
                    batch, excess=np.subtract(gain, after), restored=np.subtract(after, before)
                )
            scores = np.hstack([part for part, *_ in parts]) if levels else scores
            yield at, batch, scores if len(self.used) == len(scores) else scores[self.used]

    def _along_constants(self, residuals: np.ndarray, at: np.ndarray | slice) -> np.ndarray:
        """(cell, direction) the null residuals' products with each cell's constant."""
        products = (self.one @ residuals)[:, 0] * self.unit
        if self.gamma is not None:
            products += self.constants @ self.added @ self.gamma[:, at]
        return products

    def _split(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their span, as the part that differs between the units and the part within them."""
        _, singular, right = svd(self.constants @ columns, full=True)
        turned, count = columns @ right.T, np.count_nonzero(singular**2 > _BETWEEN)
        return turned[:, :count], turned[:, count:]

    def _scales(
        self, left: np.ndarray, own: np.ndarray | None, means: np.ndarray, related: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """(cell, 1, 1) The null fit has taken up part of each score, and these put it back.

        One is for what the (cell, column) `means` give it, and one for the rest.
        """
        cells, columns, base = self.cells, self.columns, self.base
        if cells.are_rows:
            norms = _squares(left)
        else:
            norms = np.einsum("ckw,kw->c", times(cells.x, columns), columns)
        norms -= squares(means.T)
        fitted, constant = base.space.absorbed_leverage(columns), 0.0
        spans = [(1, base.basis, None if cells.are_rows else left @ base.columns)]
        if own is not None:
            spans.append((-1, self.added, own))
        for sign, basis, products in spans:
            along = self.constants @ basis
            constant += sign * squares(along.T)
            # Each term of the squares of `products` less the outer product of `means` and `along`.
            if products is None:
                fitted += np.einsum("cwr,cwr->c", left @ base.hat, left)
                crossed = left @ (base.columns @ along[:, :, None]) if means.any() else 0.0
            else:
                fitted += sign * _squares(products)
                crossed = products @ along[:, :, None] if means.any() else 0.0
            if means.any():
                apart = means * squares(along.T)[:, None] - 2 * np.squeeze(crossed, 2)
                fitted += sign * (means * apart).sum(1)
        leverage = np.array([fitted * reciprocal(norms, norms > AGREEMENT), constant])
        within, between = (1 - leverage.clip(0, _MOST_LEVERAGE))[..., None, None] ** -0.5
        if not related:
            # Rows of more than the mean leverage tend to be those of more variance too, as under
            # heavy tails or uneven weights, and then lose more (compare HC4: Cribari-Neto 2004).
            rank = base.rank - (0 if own is None else self.added.shape[1])
            typical = min(rank / float(base.space.summary.total.count), _MOST_LEVERAGE)
            within *= within**2 * (1 - typical)
        return within, between


class _LevelScores:
    """The scores of tested labels that are kept as codes: their levels' sums of the residuals.

    They are freed of the null fit's dense columns alone. What they share with its labels stays,
    which errs on the safe side.
    """

    def __init__(
        self, base: Fit, coded: tuple[int, ...], constants: np.ndarray, unit: np.ndarray
    ) -> None:
        space, levels = base.space, base.space.summary.levels
        assert levels is not None
        self.base, self.y, by_cell = base, levels.y, levels.by_cell()
        self.at = at = np.flatnonzero(np.isin(levels.coding.label, coded))
        counts = levels.design_products(None)[1][at, :1]
        scale = np.sqrt(reciprocal(counts, counts > 0))
        self.left, self.parts, sizes = space.cells.left(base.basis), [], []
        for chosen in np.eye(len(unit), dtype=bool):
            summing = (by_cell.summing(chosen)[at] * scale).tocsr()
            x, z = summing @ levels.x, (summing @ levels.z)[:, space.at] if space.labels else None
            x = (x if z is None else x - z @ space.of_x) @ space.basis
            self.parts.append((summing, z, x @ base.basis))
            sizes.append(x[:, 0])
        self.fitted = sum(part[2] for part in self.parts)
        self.means = np.array(sizes) * unit - constants @ base.basis @ np.transpose(self.fitted)

    def __call__(self, at: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """(cell, level, direction)."""
        base, y, own = self.base, self.y.take(at, axis=1), self.left @ residuals
        of_y = base.space.of_y.take(at, axis=1) if base.space.labels else None
        scores = np.empty((len(self.parts), len(self.at), len(at)))
        for (summing, z, x), products, out in zip(self.parts, own, scores, strict=True):
            both = np.vstack([base.coefficients[:, at], products])
            np.subtract(summing @ y, np.hstack([x, self.fitted]) @ both, out=out)
            if z is not None:
                out -= z @ of_y
        return scores


def _span(columns: np.ndarray) -> np.ndarray:
    return span(columns, np.full(columns.shape[1], np.sqrt(AGREEMENT)))


def _squares(stack: np.ndarray) -> np.ndarray:
    return np.einsum("cij,cij->c", stack, stack)
