"""A training set and its test sets, with each group of columns in its own principal components."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fvax.kernels.tolerances import NO_VARIANCE


@dataclass(frozen=True)
class Split:
    """Rows in sets: the training set first, and then the test sets.

    On the training rows, the columns of a group are orthogonal. A group has no more of them than
    there are training rows, and a ridge on them is the ridge on the group as it was given.
    """

    rows: list[np.ndarray]  # (row, column) for each set
    spectrum: np.ndarray  # (column,) squared norms on the training rows
    spans: list[slice]  # each group's columns
    # Each set's (column, column) products, unless the rows are much the smaller.
    grams: list[np.ndarray] | None

    @classmethod
    def of(cls, sets: Sequence[np.ndarray], groups: Sequence[slice | np.ndarray]) -> "Split":
        """From each set's (row, column) values, and the columns of each group."""
        spectra, blocks = zip(
            *(components([own[:, at] for own in sets]) for at in groups), strict=True
        )
        rows = [np.hstack(own) for own in zip(*blocks, strict=True)]
        ends = np.cumsum([0, *map(len, spectra)]).tolist()
        grams = [own.T @ own for own in rows] if ends[-1] <= max(2 * len(rows[0]), 64) else None
        return cls(rows, np.concatenate(spectra), [slice(*each) for each in pairwise(ends)], grams)

    def gram(self, index: int, at: slice) -> np.ndarray:
        """The products of these columns in one of the sets."""
        if self.grams is not None:
            return self.grams[index][at, at]
        return self.rows[index][:, at].T @ self.rows[index][:, at]

    def leading(self, n_groups: int) -> "Split":
        """A view of the first groups."""
        at = slice(self.spans[n_groups - 1].stop)
        grams = self.grams and [own[at, at] for own in self.grams]
        rows = [own[:, at] for own in self.rows]
        return Split(rows, self.spectrum[at], self.spans[:n_groups], grams)

    def pooled(self, band_of: np.ndarray) -> "Split":
        """With the groups of each band as one."""
        if band_of.max() + 1 == len(self.spans):
            return self
        by_column = np.repeat(band_of, [at.stop - at.start for at in self.spans])
        return Split.of(self.rows, [by_column == band for band in range(band_of.max() + 1)])

    def as_one(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The `components` of all the columns together."""
        if len(self.spans) == 1:
            return self.spectrum, self.rows
        return components(self.rows, self.grams[0] if self.grams else None)


def components(
    sets: Sequence[np.ndarray], gram: np.ndarray | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The spectrum of the first set's (row, column) values, and each set along its eigenvectors.

    With more columns than rows this works from the kernel, and forms no column by column matrix.
    """
    train, *tests = sets
    if train.shape[1] <= len(train):
        spectrum, vectors = np.linalg.eigh(train.T @ train if gram is None else gram)
        return np.maximum(spectrum, 0), [own @ vectors for own in sets]
    spectrum, vectors = np.linalg.eigh(train @ train.T)
    live = spectrum > NO_VARIANCE * spectrum.max(initial=0)
    size, vectors = np.sqrt(spectrum[live]), vectors[:, live]
    return size**2, [vectors * size, *(own @ train.T @ (vectors / size) for own in tests)]
