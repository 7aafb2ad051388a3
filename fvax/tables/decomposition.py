"""A decomposition as an object that hands out tables, arrays and figures."""

import inspect
import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

import fvax
from fvax.analyses.decompose import decompose
from fvax.results.memo import Memo
from fvax.results.opening import settings
from fvax.tables import frames
from fvax.views.measures import NullLine, may_draw_floor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HELD_OUT_GAME = ["share_cv", "global_share_cv", "coalition_r2_cv", "coalition_rho_cv"]
_DIRECTIONS = ("variance_fraction", "well_separated")
_COVERAGE = ("coverage", "n_labeled", "n_cells", "min_cell_size", "null_ceiling")
_LOSSES = ("global_unlabeled_loss", "global_within_cell_loss")


def _snapshot(value: Any) -> Any:
    """A copy of what the caller could edit in place before `ceilings` reads it."""
    editable = np.ndarray | pd.DataFrame | pd.Series | xr.DataArray | xr.Dataset | dict | list
    return value.copy() if isinstance(value, editable) else value


def _floor(null_line: NullLine, measure: str = "in-sample") -> list[str]:
    return ["null_r2"] if may_draw_floor(null_line, measure) else []


class FeatureGroundedDecomposition:
    """The budget of `fvax.decompose`, as pandas tables, arrays and figures.

    Each is computed on first use, and no step of the fit is run twice. A table has a row for each
    direction and a last row, `weighted_sum`, of variance-weighted totals.

    Parameters
    ----------
    df_latent, df_feat, feat_to_group
        The `latent`, `features` and `groups` of `fvax.decompose`.
    progress : bool, optional
        Overrules `fvax.set_progress`.
    **options
        Those of `fvax.decompose`, such as `n_bootstrap`, `covariates` and `subjects`.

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
        progress: bool | None = None,
        **options: Any,
    ) -> None:
        # The held-out game costs nothing until `shap(cv=True)` asks for it.
        with_game: dict[str, Any] = options | {"cv_shares": True}
        ds = decompose(df_latent, df_feat, feat_to_group, **with_game)
        frames.check_columns(frames.check_tabular(ds), "group")
        self._memo, self._progress = Memo(ds, progress), progress
        self._inputs = [_snapshot(each) for each in (df_latent, df_feat, feat_to_group)]
        self._options = {name: _snapshot(value) for name, value in options.items()}
        self._ceilings: dict[str, Memo] = {}
        self.dataset = ds.copy()
        if not options.get("cv_shares"):
            recorded = json.dumps(settings(ds) | {"cv_shares": False})
            self.dataset = ds.drop_vars(_HELD_OUT_GAME).assign_attrs(fvax_settings=recorded)

    def __repr__(self) -> str:
        dims = "direction", "feature", "group"
        sizes = ", ".join(f"{dim}s={self.dataset.sizes[dim]}" for dim in dims)
        return f"{type(self).__name__}({sizes})"

    def _values(self, name: str) -> np.ndarray:
        return self._memo.get(name)[name].values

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

    def scree(self) -> "Figure":
        """Draw each direction's share of all latent variance."""
        return fvax.plot.scree(self._memo.get(*_DIRECTIONS))

    def global_budget(self, null_line: NullLine = "auto") -> tuple[pd.DataFrame, float, "Figure"]:
        """The whole latent space in one row and one bar: `(table, rho, figure)`.

        `null_line` forces the noise floor on or off; by default it is drawn from 5%.
        """
        totals = "global_share", "rho", "covariate_rho", "rho_ci", "global_share_ci"
        ds = self._memo.get(*totals, *_floor(null_line))
        figure = fvax.plot.global_budget(ds, null_line=null_line)
        return frames.budget(ds, None, "global_share"), float(ds["rho"]), figure

    def shap(
        self, cv: bool = False, scree: bool = False, null_line: NullLine = "auto"
    ) -> tuple[pd.DataFrame, float, "Figure"]:
        """Each direction's Shapley shares by group: `(table, rho, figure)`.

        With `cv=True` the shares and rho are held-out, and no floor is drawn. `scree=True` draws
        the scree line over the bars. `null_line` is as in `global_budget`.
        """
        measure, end = ("held-out", "_cv") if cv else ("in-sample", "")
        stems = "share", "global_share", "r2", "rho", "covariate_r2", "covariate_rho"
        names = *(stem + end for stem in stems), "r2_ci", *_floor(null_line, measure)
        ds = self._memo.get(*_DIRECTIONS, *names)
        figure = fvax.plot.budget(ds, measure=measure, scree=scree, null_line=null_line)
        return frames.budget(ds, "share", "global_share", end), float(ds["rho" + end]), figure

    def johnson(self, null_line: NullLine = "auto") -> tuple[pd.DataFrame, float, "Figure"]:
        """Each direction's Johnson weights by feature: `(table, rho, figure)`.

        The figure stacks the leading features. `null_line` is as in `global_budget`.
        """
        frames.check_columns(self.dataset, "feature")
        names = "johnson", "global_johnson", "r2", "rho", "covariate_r2", "covariate_rho"
        ds = self._memo.get(*_DIRECTIONS, *names, *_floor(null_line))
        figure = fvax.plot.johnson(ds, kind="bars", null_line=null_line)
        return frames.budget(ds, "johnson", "global_johnson"), float(ds["rho"]), figure

    def ceilings(
        self, cv: bool = False, *, bins: Any = None, unlabeled: Any = None
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The most that each group could explain: `(ceil, alone, attainment, coverage)`.

        The first three have a column for each group, and are scored out of fold if `cv=True`.
        `coverage` has a row for each group: its label cells, and its two in-sample losses.
        `bins` and `unlabeled` are those of `fvax.ceilings`. Covariates play no part.
        """
        if (key := repr((bins, unlabeled))) not in self._ceilings:
            takes = inspect.signature(fvax.ceilings).parameters
            options = {name: value for name, value in self._options.items() if name in takes}
            lazy = fvax.ceilings(*self._inputs, bins=bins, unlabeled=unlabeled, **options)
            self._ceilings[key] = Memo(lazy, self._progress)
        names = [name + ("_cv" if cv else "") for name in ("ceiling", "alone", "attainment")]
        ds = self._ceilings[key].get(*names, *(f"global_{n}" for n in names), *_COVERAGE, *_LOSSES)
        ceil, alone, attainment = (frames.wide(ds, name, f"global_{name}") for name in names)
        coverage = {n.removeprefix("global_"): ds[n].to_series() for n in (*_COVERAGE, *_LOSSES)}
        return ceil, alone, attainment, pd.DataFrame(coverage)
