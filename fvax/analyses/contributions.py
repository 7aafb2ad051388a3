"""Ordered contributions: what each group adds, for each target, beyond the groups before it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from fvax.analyses.setup import design_of, layout_of, open_sample
from fvax.graph.contributions import contribution_quantities, model_folds, ridge_folds
from fvax.graph.facts import counted_rows, direction_facts, sample_facts
from fvax.graph.tasks import Quantity
from fvax.inputs import read_inputs
from fvax.inputs.experiments import check_folds, own_model, read_order, read_recipe
from fvax.inputs.options import Options, check_choice, whole_number
from fvax.kernels.ordered.scores import METHODS, METRICS, Experiment
from fvax.results.assembly import assemble, labels

_SHARED_SETTINGS = ("missing", "cv", "n_folds", "seed", "subjects")


def contributions(
    targets: Any,
    features: Any,
    groups: Any = None,
    *,
    method: str = "concat",
    order: Sequence[Any] | None = None,
    model: Any = None,
    metric: str | Callable[..., Any] = "r2",
    scale: bool | Mapping[Any, bool] = True,
    pca: int | Mapping[Any, int | None] | None = None,
    n_repeats: int = 50,
    cv: Any = "blocked",
    n_folds: int = 5,
    subjects: Any = None,
    missing: str = "raise",
    seed: int = 0,
    chunks: Mapping[str, int] | None = None,
) -> xr.Dataset:
    """Score what each group of features adds beyond those before it, on held-out rows.

    Nothing is computed here. Select the variables that you need, then call `fvax.compute`.

    Parameters
    ----------
    targets, features, groups
        The `latent`, `features` and `groups` of `fvax.decompose`. Each target is a `direction`.
    method : {"concat", "permute_below", "permute_current"}
        "concat" refits on A, A + B, ... and takes the gains. "permute_below" fits once, shuffles
        A, A + B, ... in the test rows, and takes the further losses. "permute_current" frees each
        group of all earlier ones, fits once, and shuffles one group at a time.
    order : list, optional
        Every group, once. By default the groups' own order.
    model : scikit-learn regressor or pipeline, optional
        It is cloned, and shown all targets at once; one that takes a single target is fitted to
        each. By default the ridge of `fvax.decompose`, with a penalty for each target.
    metric : {"r2", "r"} or function
        R², Pearson's r, or `metric(y_true, y_predicted)`, where more is better. A function takes
        (row, target) arrays and returns a score for each target, or takes one target at a time.
        With "r2" the permutation methods report half the drop, which is the scale of "concat".
    scale : bool, or a dict of them by group
        Standardise each column on the training rows.
    pca : int, or a dict of them by group, optional
        Keep this many principal components of each group, fitted on the training rows. A group
        that is no wider is kept whole, and 0 means no PCA.
    n_repeats : int
        The number of shuffles. A linear model scored by "r2" or "r" needs none: it gets the mean
        over all shuffles, in closed form.
    cv, n_folds, subjects, missing, chunks
        As in `fvax.decompose`, but folds are contiguous by default.
    seed : int
        Fixes folds, shuffles, and any `random_state` that the model leaves at None.

    Returns
    -------
    xarray.Dataset
        Lazy, with groups in the order used. `contribution` and `score` are the means of
        `contribution_fold` and `score_fold` under `fold_weight`. A constant target is NaN.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> rng = np.random.default_rng(0)
    >>> sound, new, noise = rng.normal(size=(3, 5000))
    >>> features = {"sound": sound, "meaning": sound + new}
    >>> voxel = np.sqrt(5) * sound + np.sqrt(3) * new + np.sqrt(2) * noise
    >>> ds = fvax.contributions(voxel, features)
    >>> ds.contribution.values.round(1).tolist()
    [[0.5, 0.3]]
    """
    check_choice("method", method, METHODS)
    if not callable(metric):
        check_choice("metric, unless it is a function,", metric, METRICS)
    n_repeats = whole_number("n_repeats", n_repeats, 1)
    options = Options("axes", missing, cv, n_folds, seed=seed, chunks=chunks)
    estimator = None if model is None else own_model(model, options.seed)
    inputs = read_inputs(targets, features, groups, subjects=subjects, missing=missing)
    positions = read_order(order, inputs.groups)
    recipe = read_recipe(inputs, positions, method, scale, pca)
    experiment = Experiment(method, recipe, metric, n_repeats, options.seed)

    design = design_of(inputs.covariates, inputs.features)
    sample = open_sample(inputs, options, [design])
    check_folds(sample.resampling.plan, experiment)
    if estimator is None:
        summaries = sample.summarise(design)
        folds = ridge_folds(sample, design, summaries, experiment)
    else:
        summaries = sample.summarise(design_of(inputs.covariates))
        folds = model_folds(sample, design, summaries, experiment, estimator)
    quantities = contribution_quantities(folds, experiment, options.chunk("fold"))
    quantities |= direction_facts(sample, summaries)
    quantities |= sample_facts(sample, counted_rows(summaries[0]))
    quantities["n_dropped"] = Quantity.of(inputs.n_dropped)

    names = [inputs.groups[group] for group in positions]
    coords = {"group": labels(names), "group_color": ("group", np.array(positions))}
    layout = layout_of("contributions", inputs, sample, options, coords)
    recorded = {name: layout.settings[name] for name in _SHARED_SETTINGS} | {
        "method": method,
        "order": names,
        "model": None if model is None else " ".join(repr(estimator).split()),
        "metric": metric
        if isinstance(metric, str)
        else f"{getattr(metric, '__name__', 'metric')}()",
        "scale": list(recipe.scale),
        "pca": [width if recipe.reduces(i) else 0 for i, width in enumerate(recipe.widths)],
        "n_repeats": n_repeats,
    }
    shapes = {"n_samples": inputs.latent.values.shape[0], "n_columns": np.array(recipe.widths)}
    return assemble(sample.graph, replace(layout, settings=recorded), quantities, [{}], shapes)
