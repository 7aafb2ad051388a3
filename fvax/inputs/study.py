"""The prepared inputs of any analysis: clean, aligned rows, their encoding, and the options."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fvax.graph.slabs import Matrix
from fvax.inputs.containers import Bank, Given, GivenRows, Latent, Table
from fvax.inputs.groups import read_after
from fvax.inputs.limits import MAX_COLUMNS, check_levels, check_size, check_width
from fvax.inputs.onehot import choose_coded, one_hot
from fvax.inputs.options import Options


@dataclass(frozen=True)
class Study:
    """Rows are in the latent's order, and are a snapshot: later edits to the inputs miss them."""

    latent: Latent
    features: Table  # as they were given: numbers, and codes of labels
    sources: tuple[str, ...]  # its columns, then any interactions
    groups: tuple[str, ...]  # in the user's order
    group_of: np.ndarray  # (source,) index into `groups`; -1 if its group was switched off
    given_covariates: Table  # no columns when there are none
    covariates: Bank
    weights: Matrix | None  # (sample,) float64
    subjects: np.ndarray | None  # (sample,) dense codes, by sorted label
    row_labels: pd.Index  # or, if no input has any, the rows' places in the inputs
    given_rows: GivenRows
    n_dropped: int  # rows left out for missing values
    options: Options
    given: Given | None = None
    bank: Bank | None = None  # the encoded features
    pairs: tuple[tuple[int, int], ...] = ()  # the sources of each interaction
    ladder: dict[int, Bank] = field(default_factory=dict)  # the bank of each level
    settings: dict[str, Any] = field(default_factory=dict)  # for the result to record
    warnings: tuple[Warning, ...] = ()  # met while reading, for the analysis to raise

    def __post_init__(self) -> None:
        check_width(self.covariates.n_numbers)
        tables = self.features, self.given_covariates
        check_levels({t.columns[j]: own.count for t in tables for j, own in t.levels.items()})
        check_size(self.width(self.bank), self.n_rows)
        for bank in self.ladder.values():
            check_width(self.width(bank))

    def width(self, bank: Bank | None) -> int:
        """The columns of the covariates and of this bank that count toward the limit."""
        return self.covariates.n_numbers + (bank.n_numbers if bank else 0)

    @property
    def is_wide(self) -> bool:
        """Whether the bank gets held-out figures alone."""
        return self.width(self.bank) > MAX_COLUMNS

    @property
    def has_games(self) -> bool:
        return self.options.cv_shares or not self.is_wide

    @property
    def n_rows(self) -> int:
        return self.latent.values.shape[0]

    def encoded(self, as_codes: bool = True) -> "Study":
        """With the features' numbers as they are, and their labels as indicators or `as_codes`."""
        if as_codes and len(self.features.columns) + self.covariates.n_numbers <= MAX_COLUMNS:
            return replace(self, bank=one_hot(self.features, choose_coded(self.features)))
        covariates = one_hot(self.given_covariates) if self.covariates.coded else self.covariates
        return replace(self, bank=one_hot(self.features), covariates=covariates)

    def other_levels(self, bank: Bank) -> list[np.ndarray]:
        """For each reference, its label's columns. Those that `encode_features` made come last."""
        made: dict[tuple[int, str], list[int]] = {}
        if marks := self.features.indicators:
            for column, j in enumerate(bank.origin.tolist()):
                if j < len(self.sources) and (mark := marks.get(self.sources[j])):
                    made.setdefault((self.group_of[j], mark.source), []).append(column)
        return bank.other_levels + [np.array(own) for own in made.values() if len(own) > 1]

    def group_widths(self, bank: Bank) -> np.ndarray:
        """(group,) the columns that each has of the bank, counting coded levels."""
        on, widths = self.group_of >= 0, bank.widths(len(self.sources))
        return np.bincount(self.group_of[on], widths[on], len(self.groups))

    def penalised(self, bank: Bank) -> np.ndarray:
        """The group of each column that the ridge has: the bank's, references, coded levels."""
        unlisted = [bank.origin[own[0]] for own in self.other_levels(bank)[len(bank.referenced) :]]
        at = len(bank.columns) + len(bank.referenced)
        return self.group_of[np.insert(bank.features.origin, at, unlisted)]

    def without_covariates(self) -> "Study":
        none = Table(np.empty((self.n_rows, 0)), (), {}, np.empty(0))
        settings: dict[str, Any] = self.settings | {"covariates": []}
        return replace(self, given_covariates=none, covariates=one_hot(none), settings=settings)

    def keeping(self, groups: Sequence[str], level: int) -> "Study":
        """One level of the ladder with only these groups, on the very same rows and columns."""
        place = np.array([groups.index(name) if name in groups else -1 for name in self.groups])
        group_of, options = place[self.group_of], self.options
        if options.after != "auto":
            matrix = read_after(options.after, self.groups) & (place >= 0)
            after = {
                name: np.array(self.groups)[matrix[self.groups.index(name)]] for name in groups
            }
            options = replace(options, after=after)
        ladder = {level: self.ladder[level].of_sources(group_of >= 0)}
        return replace(
            self, groups=tuple(groups), group_of=group_of, ladder=ladder, options=options
        )
