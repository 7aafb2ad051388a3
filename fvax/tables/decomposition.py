"""A decomposition as an object that hands out tables, arrays and figures."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from fvax import plot
from fvax.analyses.budgets import budget_result
from fvax.analyses.ceilings import ceilings_result
from fvax.exceptions import warn_at_caller
from fvax.inputs import Options, read_study
from fvax.results.compute import Piecewise
from fvax.results.declaring import Measure
from fvax.results.opening import settings
from fvax.results.variables import BUDGET, CEILINGS
from fvax.tables import frames
from fvax.views.measures import NullLine, may_draw_floor

_COVERAGE = ("coverage", "n_labeled", "n_cells", "min_cell_size", "null_ceiling")
_LOSSES = ("unlabeled_loss", "within_cell_loss")


def _floor(null_line: NullLine, measure: Measure = "in-sample") -> list[str]:
    return ["null_r2"] if may_draw_floor(null_line, measure) else []


class FeatureGroundedDecomposition:
    """The budget of `fvax.decompose`, as pandas tables, arrays and figures.

    Each is computed on first use, and no step of the fit is run twice. A table has a row for each
    direction and a last row, `weighted_sum`, of variance-weighted totals.

    Parameters
    ----------
    df_latent, df_feat, feat_to_group
        The `latent`, `features` and `groups` of `fvax.decompose`.
    covariates, weights, subjects
        As in `fvax.decompose`.
    progress : bool, optional
        Overrules `fvax.set_progress`.
    **options
        The other options of `fvax.decompose`, such as `n_bootstrap`.

    Attributes
    ----------
    dataset : Dataset
        The lazy result of `fvax.decompose`.

    Examples
    --------
    >>> import fvax
    >>> decomp = fvax.FeatureGroundedDecomposition(*fvax.datasets.digits())
    >>> table, rho, figure = decomp.shap()
    >>> table.index[-1], table.columns[-1]
    ('weighted_sum', 'noise')
    """

    def __init__(
        self,
        df_latent: Any,
        df_feat: Any,
        feat_to_group: Any = None,
        *,
        covariates: Any = None,
        weights: Any = None,
        subjects: Any = None,
        progress: bool | None = None,
        **options: Any,
    ) -> None:
        inputs, asked = (df_latent, df_feat, feat_to_group), Options(**options)
        rows = {"weights": weights, "subjects": subjects}
        study = read_study(*inputs, asked, covariates=covariates, **rows)
        encoded = study.encoded()
        self.dataset = budget_result(encoded, warn_at_caller)
        frames.check_columns(frames.check_tabular(self.dataset), "group")
        # The held-out game costs nothing until `shap(cv=True)` asks for it.
        with_game = replace(asked, cv_shares=True, shapley=settings(self.dataset)["shapley"])
        whole = budget_result(replace(encoded, options=with_game), lambda _: None)
        self._budget, self._progress = Piecewise(whole, progress), progress
        # Ceilings keep the rows that lack only a label or a covariate.
        if study.n_dropped:
            named = [name for name in asked.categorical or () if name in study.sources]
            study = read_study(*inputs, replace(asked, categorical=named), keep_nan=True, **rows)
        # What reading met has been said once.
        self._study = replace(study, warnings=())
        self._ceilings: dict[str, Piecewise] = {}

    def __repr__(self) -> str:
        dims = "direction", "feature", "group"
        sizes = ", ".join(f"{dim}s={self.dataset.sizes[dim]}" for dim in dims)
        return f"{type(self).__name__}({sizes})"

    def _values(self, name: str) -> np.ndarray:
        return self._budget.get(name)[name].values

    @property
    def rho(self) -> float:
        """The share of all latent variance explained in sample."""
        return float(self._values("rho"))

    @property
    def rho_cv(self) -> float:
        """The share of all latent variance explained on held-out rows."""
        return float(self._values("rho_cv"))

    @property
    def r2(self) -> np.ndarray:
        """The in-sample R² of each direction."""
        return self._values("r2")

    @property
    def r2_cv(self) -> np.ndarray:
        """The held-out R² of each direction."""
        return self._values("r2_cv")

    @property
    def r2_ci(self) -> np.ndarray:
        """(direction, 2) The lower and upper bound of each population R²."""
        if "r2_ci" not in self.dataset:
            raise ValueError(
                "r2_ci needs replicates. Pass n_bootstrap=200 to FeatureGroundedDecomposition."
            )
        return self._values("r2_ci")

    @property
    def variance_fraction(self) -> np.ndarray:
        """Each direction's share of all latent variance."""
        return self._values("variance_fraction")

    def scree(self) -> Figure:
        """Draw each direction's share of all latent variance."""
        return plot.scree(self._budget.get("variance_fraction"))

    def global_budget(self, null_line: NullLine = "auto") -> tuple[pd.DataFrame, float, Figure]:
        """The whole latent space in one row and one bar: `(table, rho, figure)`.

        `null_line` forces the noise floor on or off; by default it is drawn from 5%.
        """
        totals = "global_share", "rho", "covariate_rho", "rho_ci", "global_share_ci"
        ds = self._budget.get(*totals, *_floor(null_line))
        figure = plot.global_budget(ds, null_line=null_line)
        return frames.budget(ds, "share", total_only=True), float(ds["rho"]), figure

    def shap(
        self, cv: bool = False, scree: bool = False, null_line: NullLine = "auto"
    ) -> tuple[pd.DataFrame, float, Figure]:
        """Each direction's Shapley shares by group: `(table, rho, figure)`.

        With `cv=True` the shares and rho are held-out, and no floor is drawn. `scree=True` draws
        the scree line over the bars. `null_line` is as in `global_budget`.
        """
        measure: Measure = "held-out" if cv else "in-sample"
        names = frames.and_totals(BUDGET, ("share", "covariate_r2", "r2"), measure)
        ds = self._budget.get("variance_fraction", *names, "r2_ci", *_floor(null_line, measure))
        figure = plot.budget(ds, measure=measure, scree=scree, null_line=null_line)
        return frames.budget(ds, "share", measure), float(ds[names[-1]]), figure

    def johnson(self, null_line: NullLine = "auto") -> tuple[pd.DataFrame, float, Figure]:
        """Each direction's Johnson weights by feature: `(table, rho, figure)`.

        The figure stacks the leading features. `null_line` is as in `global_budget`.
        """
        frames.check_columns(self.dataset, "feature")
        names = frames.and_totals(BUDGET, ("johnson", "covariate_r2", "r2"), "in-sample")
        ds = self._budget.get("variance_fraction", *names, "n_columns", *_floor(null_line))
        figure = plot.johnson(ds, kind="bars", null_line=null_line)
        return frames.budget(ds, "johnson"), float(ds["rho"]), figure

    def ceilings(
        self, cv: bool = False, *, bins: Any = None, unlabeled: Any = None
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The most that each group could explain: `(ceil, alone, attainment, coverage)`.

        The first three have a column for each group, and are scored out of fold if `cv=True`.
        `coverage` has a row for each group: its label cells, and its two in-sample losses.
        `bins` and `unlabeled` are those of `fvax.ceilings`. Covariates play no part.
        """
        if (key := repr((bins, unlabeled))) not in self._ceilings:
            lazy = ceilings_result(self._study, bins, unlabeled, warn_at_caller)
            self._ceilings[key] = Piecewise(lazy, self._progress)
        measure: Measure = "held-out" if cv else "in-sample"
        names = frames.and_totals(CEILINGS, ("ceiling", "alone", "attainment"), measure)
        columns = {name: name for name in _COVERAGE} | {n: CEILINGS[n].total for n in _LOSSES}
        ds = self._ceilings[key].get(*names, *columns.values())
        ceil, alone, attainment = (frames.wide(ds, name) for name in names[:3])
        coverage = {column: ds[name].to_series() for column, name in columns.items()}
        return ceil, alone, attainment, pd.DataFrame(coverage)
