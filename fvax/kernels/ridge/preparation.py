"""Scale, reduce and residualise each group of features, as training rows decide."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from fvax.kernels.directions.principal import with_fixed_signs
from fvax.kernels.linalg import reciprocal, squares
from fvax.kernels.ridge.splits import Components
from fvax.kernels.tolerances import DEPENDENT_AFTER_ELIMINATION, EXHAUSTED


@dataclass(frozen=True)
class Recipe:
    """What to do to each group. Groups are in the order in which they enter."""

    columns: tuple[np.ndarray, ...]  # each group's positions in the bank
    scale: tuple[bool, ...]
    widths: tuple[int, ...]  # fewer than the group's columns where PCA is to reduce it
    residualise: bool

    @classmethod
    def standard(cls, group_of: np.ndarray, n_groups: int) -> "Recipe":
        """Each column is scaled, and no more."""
        widths = np.bincount(group_of, minlength=n_groups)
        columns = np.split(np.argsort(group_of, kind="stable"), widths.cumsum()[:-1])
        return cls(tuple(columns), (True,) * n_groups, tuple(widths.tolist()), False)

    @cached_property
    def spans(self) -> list[slice]:
        """Where each group lies among the prepared columns."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.widths]).tolist())]

    @cached_property
    def keeps_columns(self) -> bool:
        """Whether the prepared columns are the bank's own, in their order, at most scaled."""
        listed = np.concatenate(self.columns)
        return not self.residualise and np.array_equal(listed, np.arange(sum(self.widths)))

    def reduces(self, group: int) -> bool:
        return self.widths[group] < len(self.columns[group])

    def leaves_alone(self, group: int) -> bool:
        return not (self.scale[group] or self.reduces(group) or (self.residualise and group > 0))


@dataclass(frozen=True)
class Residual:
    """How one group is freed of the earlier ones, which a growing orthonormal basis stands for."""

    loadings: np.ndarray  # (basis, width)
    live: np.ndarray  # (width,) False where only rounding is left
    extension: np.ndarray  # (width, new basis): residuals -> what they add to the basis


@dataclass(frozen=True)
class Preparation:
    """A linear map from centred bank columns to prepared ones."""

    recipe: Recipe
    factors: np.ndarray  # (column,)
    rotations: list[np.ndarray | None]  # (group's columns, width)
    residuals: list[Residual]  # none, or one for each group
    kept: np.ndarray  # (group,) share of variance that PCA kept
    norms: np.ndarray  # (column,) squared, on the training rows, once scaled

    def __call__(self, centred: np.ndarray) -> np.ndarray:
        """(r, column) -> (r, prepared column)."""
        recipe = self.recipe
        if recipe.keeps_columns:
            return centred * self.factors
        prepared = np.empty_like(centred, float, shape=(len(centred), sum(recipe.widths)))
        for own, span, rotation in zip(recipe.columns, recipe.spans, self.rotations, strict=True):
            if rotation is None:
                np.multiply(_take(centred, own), self.factors[own], out=prepared[:, span])
            else:
                prepared[:, span] = _take(centred, own) @ (self.factors[own, None] * rotation)
        basis = prepared[:, :0]
        for span, residual in zip(recipe.spans, self.residuals, strict=False):
            block = prepared[:, span]
            if basis.size:
                block -= basis @ residual.loadings
                block[:, ~residual.live] = 0
            if residual.extension.size:
                basis = np.hstack([basis, block @ residual.extension])
        return prepared


def prepare(recipe: Recipe, norms: np.ndarray, n_rows: float, centred: np.ndarray) -> Preparation:
    """Fit the recipe to training rows whose columns have these squared norms (0 if constant).

    `centred` holds the rows, or any (r, column) matrix with the same products.
    """
    n_groups, factors = len(recipe.widths), (norms > 0).astype(float)
    for own, scale in zip(recipe.columns, recipe.scale, strict=True):
        if scale:
            factors[own] = np.sqrt(n_rows * reciprocal(norms[own], norms[own] > 0))
    rotations: list[np.ndarray | None] = [None] * n_groups
    made = Preparation(recipe, factors, rotations, [], np.ones(n_groups), norms * factors**2)
    reduced = list(filter(recipe.reduces, range(n_groups)))
    if not (reduced or recipe.residualise):
        return made
    for group in reduced:
        own, width = recipe.columns[group], recipe.widths[group]
        spectrum, vectors = _principal(centred[:, own] * factors[own])
        rank = min(width, int((spectrum > EXHAUSTED * spectrum.max(initial=0)).sum()))
        rotations[group] = np.pad(
            with_fixed_signs(vectors[None, :, :rank])[0], [(0, 0), (0, width - rank)]
        )
        made.kept[group] = spectrum[:rank].sum() / spectrum.sum() if rank else 1
    if recipe.residualise:
        made.residuals.extend(_residuals(made(centred), recipe.spans))
    return made


def _take(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These ascending columns: a view, where they are neighbours."""
    if len(columns) and columns[-1] - columns[0] == len(columns) - 1:
        return matrix[:, columns[0] : columns[-1] + 1]
    return matrix[:, columns]


def _principal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The falling (k,) spectrum of (r, w) rows' products, and its (w, k) eigenvectors."""
    if len(rows) < rows.shape[1]:
        found = Components.of(rows)
        return found.spectrum[::-1], rows.T @ (found.scores(rows) / found.spectrum)[:, ::-1]
    spectrum, vectors = np.linalg.eigh(rows.T @ rows)
    return np.maximum(spectrum[::-1], 0), vectors[:, ::-1]


def _residuals(rows: np.ndarray, spans: list[slice]) -> list[Residual]:
    """Least squares of each group on all the earlier ones: Gram-Schmidt, a group at a time."""
    basis, residuals = rows[:, :0], []
    for span in spans:
        block = rows[:, span]
        norms, loadings = squares(block), basis.T @ block
        left = block - basis @ loadings
        again = basis.T @ left  # the second round removes the rounding error of the first
        left -= basis @ again
        live = squares(left) > DEPENDENT_AFTER_ELIMINATION * norms
        extension = np.zeros((len(live), 0))
        if span is not spans[-1]:
            unit = np.sqrt(reciprocal(norms, live))
            spectrum, vectors = _principal(left * unit)
            real = spectrum > DEPENDENT_AFTER_ELIMINATION
            extension = unit[:, None] * vectors[:, real] / np.sqrt(spectrum[real])
            basis = np.hstack([basis, left @ extension])
        residuals.append(Residual(loadings + again, live, extension))
    return residuals
