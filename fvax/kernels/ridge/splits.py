"""A training set and its test sets, with each group of columns in its own principal components."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fvax.kernels.linalg import squares
from fvax.kernels.tolerances import NO_VARIANCE

NARROW = 32  # columns


@dataclass(frozen=True)
class Split:
    """Rows in sets: the training set first, and then the test sets.

    On the training rows, the columns of a group are orthogonal. A group has no more of them than
    there are training rows, and a ridge on them is the ridge on the group as it was given. Only a
    search gains by this for `NARROW` groups, so other splits leave those as they are.
    """

    rows: list[np.ndarray]  # (row, column) for each set
    spectrum: np.ndarray  # (column,) squared norms on the training rows, ascending in a group
    spans: list[slice]  # each group's columns
    # Each set's (column, column) products, unless the rows are much the smaller. Without a search,
    # only the training set's.
    grams: list[np.ndarray] | None

    @classmethod
    def of(
        cls, sets: Sequence[np.ndarray], groups: Sequence[slice | np.ndarray], searched: bool = True
    ) -> "Split":
        """From each set's (row, column) values, and the columns of each group.

        Unless it is to be `searched`, the groups must already lie side by side.
        """
        blocks = [[own[:, at] for own in sets] for at in groups]
        found = [
            Components.of(x) if searched or x.shape[1] > NARROW else Components(squares(x), None, x)
            for x, *_ in blocks
        ]
        ends = np.cumsum([0, *(len(own.spectrum) for own in found)]).tolist()
        spans = [slice(*each) for each in pairwise(ends)]
        rows = list(sets)
        if searched or any(own.vectors is not None for own in found):
            rows = [np.empty((len(own), ends[-1])) for own in sets]
            for components, at, given in zip(found, spans, blocks, strict=True):
                for values, out in zip(given, rows, strict=True):
                    components.scores(values, out[:, at])
        grams = None
        if ends[-1] <= max(2 * len(rows[0]), 64):
            grams = [own.T @ own for own in (rows if searched else rows[:1])]
        return cls(rows, np.concatenate([own.spectrum for own in found]), spans, grams)

    @property
    def widths(self) -> np.ndarray:
        return np.array([at.stop - at.start for at in self.spans])

    def gram(self, index: int, at: slice) -> np.ndarray:
        """The products of these columns in one of the sets."""
        if self.grams and index < len(self.grams):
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
        by_column = np.repeat(band_of, self.widths)
        return Split.of(self.rows, [by_column == band for band in range(band_of.max() + 1)])

    def as_one(self) -> "Components":
        """The components of all the columns together."""
        if len(self.spans) == 1:
            return Components(self.spectrum, None, self.rows[0])
        return Components.of(self.rows[0], self.grams[0] if self.grams else None)


@dataclass(frozen=True)
class Components:
    """The principal components of some training rows.

    With more columns than rows they come from the kernel, with no column by column matrix.
    """

    spectrum: np.ndarray
    # Eigenvectors of the columns' products, or of the rows' if those are fewer. None: the identity.
    vectors: np.ndarray | None
    train: np.ndarray

    @classmethod
    def of(cls, train: np.ndarray, gram: np.ndarray | None = None) -> "Components":
        if train.shape[1] <= len(train):
            spectrum, vectors = np.linalg.eigh(train.T @ train if gram is None else gram)
            return cls(np.maximum(spectrum, 0), vectors, train)
        spectrum, vectors = np.linalg.eigh(train @ train.T)
        dead = np.count_nonzero(spectrum <= NO_VARIANCE * spectrum.max(initial=0))
        return cls(spectrum[dead:], vectors[:, dead:], train)

    @property
    def by_kernel(self) -> bool:
        return self.train.shape[1] > len(self.train)

    def scores(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """(row, column) -> (row, component)."""
        if self.vectors is None:
            return rows if out is None else np.positive(rows, out=out)
        if not self.by_kernel:
            return np.matmul(rows, self.vectors, out=out)
        if rows is self.train:
            return np.multiply(self.vectors, np.sqrt(self.spectrum), out=out)
        return np.divide(rows @ self.train.T @ self.vectors, np.sqrt(self.spectrum), out=out)

    def products(self, targets: np.ndarray) -> np.ndarray:
        """(component, target) products of the training scores with (row, target) targets."""
        if self.vectors is None:
            return self.train.T @ targets
        if self.by_kernel:
            return np.sqrt(self.spectrum)[:, None] * (self.vectors.T @ targets)
        return self.vectors.T @ (self.train.T @ targets)
