"""The prepared inputs of any analysis: clean, aligned rows, their encoding, and the options."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fvax.graph.slabs import Matrix
from fvax.inputs.containers import Bank, Latent, Table
from fvax.inputs.limits import MAX_COLUMNS, check_size, check_width
from fvax.inputs.onehot import one_hot
from fvax.inputs.options import Options


@dataclass(frozen=True)
class Study:
    """Rows are in the latent's order, and are a snapshot: later edits to the inputs miss them."""

    latent: Latent
    features: Table  # as they were given: numbers, and codes of labels
    sources: tuple[str, ...]  # its columns, then any interactions
    groups: tuple[str, ...]  # in the user's order
    group_of: np.ndarray  # (source,) index into `groups`; -1 if its group was switched off
    covariates: Bank  # no columns when there are none
    weights: Matrix | None  # (sample,) float64
    subjects: np.ndarray | None  # (sample,) dense codes, by sorted label
    row_labels: pd.Index  # or, if no input has any, the rows' places in the inputs
    n_dropped: int  # rows left out for missing values
    options: Options
    # The encoded features. `cv="auto"` inspects the rows against these.
    bank: Bank | None = None
    ladder: dict[int, Bank] = field(default_factory=dict)  # the bank of each level
    settings: dict[str, Any] = field(default_factory=dict)  # for the result to record
    warnings: tuple[Warning, ...] = ()  # met while reading, for the analysis to raise

    def __post_init__(self) -> None:
        check_width(len(self.covariates.columns))
        check_size(self.width(self.bank), self.n_rows)
        for bank in self.ladder.values():
            check_width(self.width(bank))

    def width(self, bank: Bank | None) -> int:
        """The columns of the covariates and of this bank."""
        return len(self.covariates.columns) + (len(bank.columns) if bank else 0)

    @property
    def is_wide(self) -> bool:
        """Whether the bank gets held-out figures alone."""
        return self.width(self.bank) > MAX_COLUMNS

    @property
    def n_rows(self) -> int:
        return self.latent.values.shape[0]

    def one_hot(self) -> "Study":
        """With the features' numbers as they are, and their labels as indicators."""
        return replace(self, bank=one_hot(self.features))

    def without_covariates(self) -> "Study":
        none = one_hot(Table(np.empty((self.n_rows, 0)), (), {}, np.empty(0)))
        return replace(self, covariates=none, settings=self.settings | {"covariates": []})

    def keeping(self, groups: Sequence[str], level: int) -> "Study":
        """One level of the ladder with only these groups, on the very same rows and columns."""
        place = np.array([groups.index(name) if name in groups else -1 for name in self.groups])
        group_of, bank = place[self.group_of], self.ladder[level]
        bank = bank.take(np.flatnonzero(group_of[bank.origin] >= 0))
        return replace(self, groups=tuple(groups), group_of=group_of, ladder={level: bank})
