"""What the explorer can do with the data at hand: refit, bound and plot single rows."""

import warnings
from dataclasses import dataclass, fields, replace
from inspect import signature
from typing import Any

import numpy as np
import xarray as xr

import fvax
from fvax.analyses.budgets import Budgets, feature_coords
from fvax.bases import Rungs, read_ladder
from fvax.inputs import Bank
from fvax.inputs.options import Options
from fvax.results.assembly import labels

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

    def __init__(self, latent: Any, raw: Any, groups: Any, options: dict[str, Any]) -> None:
        for_ceilings = _accepted(fvax.ceilings, options)
        options = {name: x for name, x in options.items() if name not in ("bins", "unlabeled")}
        levels = options.pop("levels", None)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", fvax.FvaxWarning)
            reading = _accepted(read_ladder, options)
            if levels is None:
                levels = _levels(read_ladder(latent, raw, groups, levels=[1], **reading))
            self.result = fvax.ladder(latent, raw, groups, levels=levels, **options)
            self._rungs = read_ladder(
                latent, raw, groups, levels=self.result.level.values, **reading
            )
        # All other warnings can be read from the result's own variables.
        self.warnings = list(
            dict.fromkeys(str(w.message) for w in caught if w.category is fvax.BasisWarning)
        )
        self._options = Options(
            **{f.name: options[f.name] for f in fields(Options) if f.name in options}
        )
        first, spec = self._rungs.inputs[0], self._rungs.specs[0]
        self.columns = self._rungs.sources[: self._rungs.raw.shape[1]]
        self.ceilings = None
        # Ceilings take no covariates and keep unlabelled rows, so they might be of another fit.
        if (spec.levels or "bins" in for_ceilings) and not (
            first.covariates.columns or first.n_dropped
        ):
            owners = labels(first.groups)[self._rungs.source_group][: len(self.columns)]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", fvax.FvaxWarning)
                try:
                    self.ceilings = fvax.ceilings(latent, raw, owners.tolist(), **for_ceilings)
                except ValueError as error:
                    self.warnings.append(f"No ceilings. {error}")

    def refit(self, groups: tuple[str, ...], level: int | None) -> xr.Dataset:
        """The lazy budget of these groups, on the very rows and columns of the full fit."""
        inputs = self._rungs.inputs[0 if level is None else self._rungs.levels.index(level)]
        place = {group: i for i, group in enumerate(groups)}
        group_of = np.array([place.get(group, -1) for group in inputs.groups])[inputs.group_of]
        kept, bank = np.flatnonzero(group_of >= 0), inputs.features
        columns, sources = (tuple(names[i] for i in kept) for names in (bank.columns, bank.sources))
        bank = Bank(bank.values[:, kept], columns, sources, bank.precision[kept])
        inputs = replace(inputs, features=bank, groups=groups, group_of=group_of[kept])
        coords = feature_coords(columns, sources, labels(groups)[inputs.group_of])
        # This runs on a thread, where `catch_warnings` is unsafe. The widget shows them later.
        warnings.filterwarnings("ignore", category=fvax.FvaxWarning, module=__name__)
        return Budgets([inputs], self._options, self._rungs.base).dataset("budget", coords)

    def sample(self) -> xr.Dataset:
        """Lazy: the rows of the scatter, drawn at random from those that count."""
        inputs = self._rungs.inputs[0]
        n = inputs.latent.values.shape[0]
        rng = np.random.default_rng(self._options.seed)
        rows = np.sort(rng.choice(n, min(n, SCATTER_ROWS), replace=False))
        weights = np.ones(len(rows)) if inputs.weights is None else inputs.weights[rows]
        return xr.Dataset(
            {
                "latent": (("row", "code"), inputs.latent.values[rows]),
                "raw": (("row", "column"), self._rungs.raw[rows]),
                "weight": ("row", weights),
            }
        )

    def rows(self, sample: xr.Dataset) -> ScatterRows:
        """Label the computed `sample`."""
        latent, used = self._rungs.inputs[0].latent, sample["weight"].values > 0
        shape = (used.sum(), *map(len, latent.encoders.values()), -1)
        return ScatterRows(
            np.moveaxis(sample["latent"].values[used].reshape(shape), 0, -2),
            dict(zip(self.columns, sample["raw"].values[used].T, strict=True)),
            {self.columns[j]: own.names for j, own in self._rungs.specs[0].levels.items()},
            latent.values.shape[0],
        )


def in_terms_of(refit: xr.Dataset, full: xr.Dataset) -> xr.Dataset:
    """A computed refit with the colours and the source features of one level of the full fit."""
    full = full.isel(feature=np.isin(full["feature_group"].values, refit["group"].values))
    source_of = full.indexes["feature"].get_indexer(refit["feature_source"].values)
    member = source_of[:, None] == np.arange(full.sizes["feature"])
    summed = {}
    for name in ("johnson", "global_johnson", "dependent"):
        own = refit.variables[name].transpose(..., "feature")
        summed[name] = xr.Variable(own.dims, own.values @ member, own.attrs)
    coords = {name: full.variables[name] for name in ("feature", "feature_group", "feature_source")}
    coords["group_color"] = full["group_color"].sel(group=refit["group"].values).variable
    return (
        refit.drop_dims("feature")
        .assign_coords(coords)
        .assign(summed)
        .assign({name: full.variables[name] for name in full if "correlation" in str(name)})
    )


def _accepted(function: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {name: x for name, x in options.items() if name in signature(function).parameters}


def _levels(rungs: Rungs) -> list[int]:
    """The ladder's usual levels, as far as the sample carries them."""
    inputs, spec = rungs.inputs[0], rungs.specs[0]
    width = len(inputs.features.columns)
    growing = sum(len(t.basis.columns) for j, t in enumerate(spec.terms) if j not in spec.levels)
    if not growing or len(inputs.groups) > _MOST_GROUPS:
        return [1]
    room = min(_MOST_COLUMNS, inputs.latent.values.shape[0] / _ROWS_PER_COLUMN)
    usual = signature(fvax.ladder).parameters["levels"].default
    return [level for level in usual if level == 1 or width + (level - 1) * growing <= room]
