"""What the explorer can do with the data at hand: refit, bound and plot single rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd
import xarray as xr

from fvax.analyses.budgets import budget_result
from fvax.analyses.ceilings import ceilings_result
from fvax.bases.levels import LEVELS, profile_study, read_levels, with_ladder
from fvax.bases.options import Mode, read_kinds
from fvax.exceptions import SlowGameWarning
from fvax.graph.slabs import as_lazy
from fvax.inputs import Options, Study, read_study
from fvax.inputs.containers import Given
from fvax.inputs.options import DirectionKind
from fvax.inputs.vectors import read_given
from fvax.results.transforms import transform
from fvax_widgets.samples import Samples

SCATTER_ROWS = 2000
# A level that nobody asked for has at most this many columns, and groups for an exact game.
_MOST_COLUMNS, _ROWS_PER_COLUMN, _MOST_GROUPS = 1000, 5, 12


@dataclass(frozen=True)
class ScatterRows:
    """A sample of rows, for the scatter."""

    latent: np.ndarray  # (*encoders, row, latent)
    features: dict[str, np.ndarray]  # (row,) numbers, or codes into `levels`
    levels: dict[str, tuple[str, ...]]
    places: np.ndarray  # (row,) in the study
    labels: pd.Index
    of: int


class Data:
    """A snapshot of the inputs."""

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
        samples: Any = None,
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
        self._given, self._labels = study, (bins, unlabeled)
        self._laddered = with_ladder(study, profile, read_levels(levels), mode)
        self.columns = study.features.columns
        self.samples = None if samples is None else Samples(samples, study.given_rows)
        asked = study.options.directions
        # The option behind each kind of directions.
        self.kinds: dict[str, Any] = {kind: kind for kind in get_args(DirectionKind)}
        self.first_kind = asked if isinstance(asked, str) else "pca"
        self.kinds[self.first_kind] = asked

    def fit(self, kind: str) -> "Fit":
        return Fit(self, _along(self._laddered, self.kinds[kind], self._given.given))

    def ceilings(self, directions: Any, given: Given | None) -> xr.Dataset | None:
        """Lazy, after a look at the features. None where they might be of another fit."""
        study = self._given
        # Ceilings take no covariates and keep unlabelled rows.
        if study.covariates.width or study.n_dropped:
            return None
        if not study.features.levels and self._labels[0] is None:
            return None
        return ceilings_result(_along(study, directions, given), *self._labels, _unsaid)


class Fit:
    """The lazy ladder of the data along one kind of directions."""

    def __init__(self, data: Data, study: Study) -> None:
        self.data, self._study = data, study
        raised: list[Warning] = []
        self.result = budget_result(study, raised.append)
        # All other warnings can be read from the result's own variables.
        slow = [warning for warning in raised if isinstance(warning, SlowGameWarning)]
        self.warnings = [str(warning) for warning in (*study.warnings, *slow)]
        # Fewer groups would find other directions, under the same labels.
        self.refits = study.options.directions not in ("aligned", "unexplained")

    def ceilings(self, loaded: xr.Dataset) -> xr.Dataset | None:
        """Those of the directions of the computed result."""
        directions, given = self._study.options.directions, self._study.given
        if directions == "aligned":  # their figures are of half of the rows
            return None
        if not self.refits:
            directions, given = "given", read_given(loaded["loading"], self._study.latent)
        try:
            return self.data.ceilings(directions, given)
        except ValueError as error:
            self.warnings.append(f"No ceilings. {error}")
            return None

    def scores(self, ds: xr.Dataset, places: Mapping[str, int]) -> xr.Dataset:
        """Lazy: all the rows' scores along the directions of a view. NaN for a row of no weight."""
        study, width = self._study, len(self._study.latent.columns)
        sizes = tuple(map(len, study.latent.encoders.values()))
        start = width * int(np.ravel_multi_index(tuple(places.values()), sizes) if sizes else 0)
        scores = transform(ds, as_lazy(study.latent.values[:, start : start + width], width))
        if study.weights is not None:
            scores = scores.where(xr.DataArray(study.weights > 0, dims="sample"))
        return scores.to_dataset()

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
            },
            {"row": rows},
        )

    def rows(self, sample: xr.Dataset) -> ScatterRows:
        """Label the computed `sample`."""
        study, used, columns = self._study, sample["weight"].values > 0, self.data.columns
        shape = (int(used.sum()), *map(len, study.latent.encoders.values()), -1)
        return ScatterRows(
            np.moveaxis(sample["latent"].values[used].reshape(shape), 0, -2),
            dict(zip(columns, sample["raw"].values[used].T, strict=True)),
            {columns[j]: own.names for j, own in study.features.levels.items()},
            places := sample["row"].values[used],
            study.row_labels[places],
            study.n_rows,
        )


def _along(study: Study, directions: Any, given: Given | None) -> Study:
    given = given if directions == "given" else None
    return replace(
        study, given=given, options=replace(study.options, directions=directions, vectors=given)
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
