"""What the explorer can do with the data at hand: refit, bound and plot single rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fvax.analyses.budgets import budget_result
from fvax.analyses.ceilings import ceilings_result
from fvax.bases.levels import LEVELS, profile_study, read_levels, with_ladder
from fvax.bases.options import Mode, read_kinds
from fvax.exceptions import SlowGameWarning
from fvax.inputs import Options, Study, read_study

SCATTER_ROWS = 2000
# A level that nobody asked for has at most this many columns, and groups for an exact game.
_MOST_COLUMNS, _ROWS_PER_COLUMN, _MOST_GROUPS = 1000, 5, 12


@dataclass(frozen=True)
class ScatterRows:
    """A sample of rows, for the scatter."""

    latent: np.ndarray  # (*encoders, row, latent)
    features: dict[str, np.ndarray]  # (row,) numbers, or codes into `levels`
    levels: dict[str, tuple[str, ...]]
    of: int


class Data:
    """A snapshot of the inputs, with their lazy ladder and ceilings."""

    def __init__(
        self,
        latent: Any,
        raw: Any,
        groups: Any,
        *,
        levels: Any = None,
        mode: Mode = "auto",
        interactions: Any = None,
        hurdle: Any = None,
        categorical: Any = None,
        circular: Any = None,
        covariates: Any = None,
        weights: Any = None,
        subjects: Any = None,
        bins: Any = None,
        unlabeled: Any = None,
        **options: Any,
    ) -> None:
        kinds = read_kinds(categorical, circular, hurdle, interactions)
        study = read_study(
            latent,
            raw,
            groups,
            Options(categorical=kinds.categorical, **options),
            covariates=covariates,
            weights=weights,
            subjects=subjects,
            partial_groups=True,
        )
        profile = profile_study(study, kinds)
        if levels is None:
            levels = _levels(with_ladder(study, profile, (1,), mode))
        self._study = with_ladder(study, profile, read_levels(levels), mode)
        raised: list[Warning] = []
        self.result = budget_result(self._study, raised.append)
        # All other warnings can be read from the result's own variables.
        slow = [warning for warning in raised if isinstance(warning, SlowGameWarning)]
        self.warnings = [str(warning) for warning in (*self._study.warnings, *slow)]
        self.columns, self.ceilings = study.features.columns, None
        # Fewer groups would find other directions, under the same labels.
        self.refits = study.options.directions not in ("aligned", "unexplained")
        # Ceilings take no covariates and keep unlabelled rows, so they might be of another fit.
        labelled = study.features.levels or bins is not None
        if labelled and self.refits and not (study.covariates.width or study.n_dropped):
            try:
                self.ceilings = ceilings_result(study, bins, unlabeled, _unsaid)
            except ValueError as error:
                self.warnings.append(f"No ceilings. {error}")

    def refit(self, groups: tuple[str, ...], level: int) -> xr.Dataset:
        """The lazy budget of these groups, on the very rows and columns of the full fit."""
        ds = budget_result(self._study.keeping(groups, level), _unsaid).isel(level=0)
        colors = [self._study.groups.index(group) for group in groups]
        return ds.assign_coords(group_color=("group", colors))

    def sample(self) -> xr.Dataset:
        """Lazy: the rows of the scatter, drawn at random from those that count."""
        study = self._study
        rng = np.random.default_rng(study.options.seed)
        rows = np.sort(rng.choice(study.n_rows, min(study.n_rows, SCATTER_ROWS), replace=False))
        weights = np.ones(len(rows)) if study.weights is None else study.weights[rows]
        return xr.Dataset(
            {
                "latent": (("row", "code"), study.latent.values[rows]),
                "raw": (("row", "column"), study.features.values[rows]),
                "weight": ("row", weights),
            }
        )

    def rows(self, sample: xr.Dataset) -> ScatterRows:
        """Label the computed `sample`."""
        study, used = self._study, sample["weight"].values > 0
        shape = (used.sum(), *map(len, study.latent.encoders.values()), -1)
        return ScatterRows(
            np.moveaxis(sample["latent"].values[used].reshape(shape), 0, -2),
            dict(zip(self.columns, sample["raw"].values[used].T, strict=True)),
            {self.columns[j]: own.names for j, own in study.features.levels.items()},
            study.n_rows,
        )


def _unsaid(_: Warning) -> None:
    """The widget shows these later, from the computed result."""


def _levels(study: Study) -> list[int]:
    """The ladder's usual levels, as far as the sample carries them."""
    bank = study.ladder[1]
    growing = np.count_nonzero(~np.isin(bank.origin, list(study.features.levels)))
    if not growing or len(study.groups) > _MOST_GROUPS:
        return [1]
    room = min(_MOST_COLUMNS, study.n_rows / _ROWS_PER_COLUMN) - len(bank.columns)
    return [level for level in LEVELS if level == 1 or (level - 1) * growing <= room]
