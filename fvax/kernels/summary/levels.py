"""The levels of labels that have no columns: references, and labels that are kept as codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fvax.kernels.summary.conditioning import Conditioning


@dataclass(frozen=True)
class References:
    """The first level of each one-hot label, which is 1 less its other levels.

    Least squares does without it. A penalty or a weight that did would depend on the spelling.
    """

    n_covariates: int = 0  # columns of the design
    # The columns of each reference's other levels, counted from the intercept.
    of_covariates: tuple[np.ndarray, ...] = ()
    of_features: tuple[np.ndarray, ...] = ()
    n_unlisted: int = 0  # the last of those, which `encode_features` dropped: for the ridge alone

    def __bool__(self) -> bool:
        return bool(self.of_covariates or self.of_features)

    @property
    def listed(self) -> "References":
        own = self.of_features[: len(self.of_features) - self.n_unlisted]
        return replace(self, of_features=own, n_unlisted=0)

    @property
    def n_fixed(self) -> int:
        """The covariates' columns, with their references."""
        return self.n_covariates + len(self.of_covariates)

    def added_to(self, design: np.ndarray) -> np.ndarray:
        """(row, column), intercept first -> with references after the covariates, and last."""
        if not self:
            return design
        others = (*self.of_covariates, *self.of_features)
        return self._placed(design, [design[:, 0] - design[:, own].sum(1) for own in others])

    def scales(self, by_column: np.ndarray) -> np.ndarray:
        """(column,) norms or rounding errors, with those that the references inherit."""
        others = (*self.of_covariates, *self.of_features)
        return self._placed(by_column, [np.linalg.norm(by_column[own]) for own in others])

    def conditioning(self, given: Conditioning) -> Conditioning:
        """For the design with its references."""
        if not self:
            return given
        mix = self.added_to(np.eye(len(given.size)) if given.mix is None else given.mix)
        return Conditioning(mix, self.scales(given.size), self.scales(given.noise))

    def _placed(self, values: np.ndarray, added: list) -> np.ndarray:
        places = [1 + self.n_covariates] * len(self.of_covariates)
        places += [values.shape[-1]] * len(self.of_features)
        return np.insert(values, places, np.transpose(added), axis=-1) if places else values


@dataclass(frozen=True)
class Coding:
    """The labels that are kept as codes, those of the covariates first."""

    sizes: tuple[int, ...] = ()  # the levels of each
    n_covariates: int = 0

    @property
    def label(self) -> np.ndarray:
        """(level,) the label of each, with the labels' levels end to end."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def indicators(self, codes: Sequence[np.ndarray], root: np.ndarray) -> sparse.csr_array:
        """(row, level), from parts of (row, label) codes and root weights. Code -1 is the last."""
        level = np.hstack(codes).astype(np.intp) % self.sizes + np.cumsum([0, *self.sizes[:-1]])
        starts = np.arange(len(level) + 1) * len(self.sizes)
        entries = np.repeat(root, len(self.sizes)), level.ravel(), starts
        return sparse.csr_array(entries, (len(level), sum(self.sizes)))


@dataclass(frozen=True)
class LevelSums:
    """Entries whose sums by level are the levels' products with the design and the targets.

    An entry is one row, or all the rows that one level has in one shard and cell.
    """

    coding: Coding
    member: sparse.csr_array  # (entry, level) what each counts toward
    z: sparse.csr_array  # (entry, level)
    x: np.ndarray  # (entry, column), in the summary's basis
    y: np.ndarray  # (entry, target)
    place: np.ndarray | None = None  # (entry,) its shard times `n_cells`, plus its cell
    n_cells: int = 1

    @classmethod
    def of_rows(
        cls, coding: Coding, codes: Sequence[np.ndarray], x: np.ndarray, y: np.ndarray
    ) -> "LevelSums":
        z = coding.indicators(codes, x[:, 0])
        return cls(coding, z, z, x, y)

    def reduced(self, place: np.ndarray, n_cells: int) -> "LevelSums":
        """Rows, reduced to an entry for each level in each place that has it."""
        (reduced,) = _reduced([replace(self, place=place, n_cells=n_cells)])
        return reduced

    def __add__(self, other: "LevelSums") -> "LevelSums":
        first, second = _reduced([self, other])
        first.x[...] += second.x
        first.y[...] += second.y
        return replace(first, z=first.z + second.z)

    def by_cell(self) -> "LevelSums":
        """The same sums, with the cells in place of the shards."""
        return replace(self, place=np.asarray(self.place) % self.n_cells, n_cells=1)

    def rebased(self, change: np.ndarray) -> "LevelSums":
        """For the basis `x @ change`."""
        return replace(self, x=self.x @ change)

    def taken(self, labels: np.ndarray) -> "LevelSums | None":
        """Only these labels, as features."""
        if not len(labels):
            return None
        levels = np.isin(self.coding.label, labels)
        coding = Coding(tuple(self.coding.sizes[i] for i in labels))
        return replace(self, coding=coding, member=self.member[:, levels], z=self.z[:, levels])

    def design_products(self, chosen: np.ndarray | None) -> tuple[sparse.csr_array, np.ndarray]:
        """(level, level) and (level, column), over these shards or all."""
        summing = self.summing(chosen)
        return summing @ self.z, summing @ self.x

    def target_products(self, chosen: np.ndarray | None) -> np.ndarray:
        """(level, target)."""
        return self.summing(chosen) @ self.y

    def summing(self, chosen: np.ndarray | None) -> sparse.csr_array:
        # Never by subtraction from the total, so that an absent level has exactly no weight.
        if chosen is None:
            return self._by_level
        summing = self._by_level.copy()
        summing.data *= chosen[np.asarray(self.place) // self.n_cells][summing.indices]
        summing.eliminate_zeros()
        return summing

    @cached_property
    def _by_level(self) -> sparse.csr_array:
        return self.member.T.tocsr()


def _reduced(parts: list[LevelSums]) -> list[LevelSums]:
    """Each on the same entries: the pairs of a place and a level that any of them has."""
    n_levels, members = parts[0].z.shape[1], [own.member.tocoo() for own in parts]
    keys = [
        np.asarray(own.place, np.int64)[member.row] * n_levels + member.col
        for own, member in zip(parts, members, strict=True)
    ]
    held = np.unique(np.concatenate(keys))
    place, level = np.divmod(held, n_levels)
    single = np.ones(len(held)), level, np.arange(len(held) + 1)
    entries, reduced = sparse.csr_array(single, (len(held), n_levels)), []
    for own, member, key in zip(parts, members, keys, strict=True):
        places = held.searchsorted(key), member.row
        summing = sparse.csr_array((member.data, places), (len(held), member.shape[0]))
        sums = summing @ own.z, summing @ own.x, summing @ own.y
        reduced.append(LevelSums(own.coding, entries, *sums, place, own.n_cells))
    return reduced
