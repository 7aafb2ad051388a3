"""What the ridge fits, and the units in which its penalties are counted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fvax.kernels.ridge.preparation import Preparation, Recipe
from fvax.kernels.ridge.search import Bands
from fvax.kernels.summary.conditioning import Conditioning
from fvax.kernels.summary.levels import References
from fvax.kernels.tolerances import NO_SHARE


@dataclass(frozen=True)
class Model:
    references: References
    # Its columns are counted from the first feature: then come references, then coded levels.
    recipe: Recipe
    fits: tuple[int, ...]  # how many leading groups each fit takes

    @cached_property
    def bands(self) -> list[Bands]:
        """Those of each fit."""
        return [Bands.of(self.recipe, n_groups) for n_groups in self.fits]

    def varying(self, norms: np.ndarray, conditioning: Conditioning) -> np.ndarray:
        """The dense columns' centred squared `norms`, with 0 where that is only rounding."""
        noise, size = map(self.references.scales, (conditioning.noise, conditioning.size))
        return np.where(norms > np.maximum(noise**2, NO_SHARE * size**2), norms, 0)


@dataclass(frozen=True)
class Units:
    """A penalty of 1 is a typical column's squared norm, times any excess of columns over rows."""

    counts: np.ndarray  # (group,) the columns that vary
    norms: np.ndarray  # (group,) their summed squared norms
    n_rows: float  # in the whole sample

    @classmethod
    def of(cls, preparation: Preparation, n_rows: float) -> "Units":
        norms = [preparation.norms[own] for own in preparation.recipe.columns]
        sums = np.array([(np.count_nonzero(own), own.sum()) for own in norms])
        return cls(sums[:, 0], sums[:, 1], n_rows)

    def __call__(self, band_of: np.ndarray) -> np.ndarray:
        """For each band of the leading groups, and last for all of them as one."""
        count, norm = (
            np.bincount(band_of, own[: len(band_of)]) for own in (self.counts, self.norms)
        )
        count, norm = np.append(count, count.sum()), np.append(norm, norm.sum())
        return np.where(count > 0, norm / np.clip(count, 1, self.n_rows), 1)

    def shared(self, n_groups: int) -> float:
        return float(self(np.zeros(n_groups, int))[-1])
