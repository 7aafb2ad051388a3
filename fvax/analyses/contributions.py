"""Ordered contributions: what each group adds, for each target, beyond the groups before it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import xarray as xr

from fvax.analyses.order import entry_orders
from fvax.analyses.setup import design_of, layout_of, open_sample, recorded_settings
from fvax.analyses.subjects import subject_label
from fvax.exceptions import warn_at_caller
from fvax.graph.contributions import (
    contribution_quantities,
    count_unscored,
    model_folds,
    ridge_folds,
)
from fvax.graph.facts import sample_facts
from fvax.graph.sample import Sample
from fvax.graph.significance import ordered_tests
from fvax.graph.tasks import Lazy, Quantity
from fvax.inputs import Bank, Options, Study, read_study
from fvax.inputs.experiments import check_folds, own_model, read_order, read_recipe, takes_weights
from fvax.inputs.options import Chunks, Folds, Missing, Splits, check_choice, whole_number
from fvax.kernels.ordered.scores import Experiment, Method, Metric
from fvax.results.assembly import assemble, group_coords

_SHARED_SETTINGS = (
    *("categorical", "missing", "cv", "n_folds", "seed"),
    *("covariates", "weights", "subjects"),
)


def contributions(
    targets: Any,
    features: Any,
    groups: Any = None,
    *,
    method: Method = "concat",
    order: Sequence[Any] | None = None,
    model: Any = None,
    metric: Metric | Callable[..., Any] = "r2",
    scale: bool | Mapping[Any, bool] = True,
    pca: int | Mapping[Any, int | None] | None = None,
    n_repeats: int = 50,
    cv: Folds | Splits = "auto",
    n_folds: int = 5,
    categorical: Iterable[Any] | None = None,
    covariates: Any = None,
    weights: Any = None,
    subjects: Any = None,
    missing: Missing = "raise",
    seed: int = 0,
    chunks: Chunks | None = None,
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
        each. A group splitter of its own gets the `subjects`. A `RidgeCV` with only `alphas` set
        is solved by a faster route to the same fit, without a call to its `fit`. By default the
        ridge of `fvax.decompose`, with a penalty for each group and target.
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
    covariates : table or array, optional
        Always in the model, ahead of every group, and never shuffled.
    weights : array, (sample,), optional
        As in `fvax.decompose`. A model and a metric of your own get them as `sample_weight`.
    cv, n_folds, categorical, subjects, missing, chunks
        As in `fvax.decompose`.
    seed : int
        Fixes folds, shuffles, and any `random_state` left at None in the model or within it.

    Returns
    -------
    xarray.Dataset
        Lazy, with groups in the order used. `contribution` and `score` are the means of
        `contribution_fold` and `score_fold` under `fold_weight`. A constant target is NaN.

    References
    ----------
    The three methods are those of the project *feature-specific-contribution*. A penalty for each
    group is known as banded ridge, which the package `himalaya` implements by another search.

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
    check_choice("method", method, get_args(Method))
    if not callable(metric):
        check_choice("metric, unless it is a function,", metric, get_args(Metric))
    n_repeats = whole_number("n_repeats", n_repeats, 1)
    options = Options(
        directions="axes",
        categorical=categorical,
        missing=missing,
        cv=cv,
        n_folds=n_folds,
        seed=seed,
        chunks=chunks,
    )
    estimator = None if model is None else own_model(model, options.seed, weights is not None)
    if weights is not None and callable(metric) and not takes_weights(metric):
        raise TypeError("weights were given, so a metric of your own must take sample_weight.")
    study = read_study(
        targets,
        features,
        groups,
        options,
        covariates=covariates,
        weights=weights,
        subjects=subjects,
        wide=True,
    )
    # All else needs the levels as columns: to show them to a model, or to mix them.
    plain = estimator is None and not (callable(metric) or pca or method == "permute_current")
    study = study.encoded(as_codes=plain)
    assert study.bank is not None
    positions = read_order(order, study.groups)
    bank = study.bank
    # A model of the user's own gets the frame that they encoded as it is.
    group_of = study.group_of[bank.features.origin] if estimator else study.penalised(bank)
    recipe = read_recipe(study, group_of, positions, method, scale, pca)
    experiment = Experiment(method, recipe, metric, n_repeats, options.seed)

    design = design_of(study, bank)
    asked = "contributions", experiment, estimator, study.subjects
    sample = open_sample(study, [design], *asked, repeated=estimator is None)
    check_folds(sample.resampling.plan, experiment)
    if estimator is None:
        folds = ridge_folds(sample, design, experiment)
    else:
        folds = model_folds(sample, design, experiment, estimator, study.subjects)
    quantities = contribution_quantities(folds, experiment, options.chunk("fold"))
    widths = np.minimum(recipe.widths, study.group_widths(bank)[positions])
    quantities |= sample_facts(sample, folds.chunks) | {"n_columns": Quantity.of(widths)}
    if not study.is_wide:
        quantities |= _tests(study, bank, sample, positions, folds.summaries)
    if estimator is not None or callable(metric):
        quantities["n_unscored"] = count_unscored(sample, folds)

    names = [study.groups[group] for group in positions]
    common = recorded_settings(study, sample)
    recorded = {name: common[name] for name in _SHARED_SETTINGS} | {
        "method": method,
        "order": names,
        "model": estimator and " ".join(repr(estimator.model).split()),
        "metric": metric
        if isinstance(metric, str)
        else f"{getattr(metric, '__name__', 'metric')}()",
        "scale": list(recipe.scale),
        "pca": [width if recipe.reduces(i) else 0 for i, width in enumerate(recipe.widths)],
        "n_repeats": n_repeats,
    }
    coords = group_coords(names, positions)
    return assemble(
        "contributions", study, sample, coords, recorded, quantities, warn=warn_at_caller
    )


def _tests(
    study: Study, bank: Bank, sample: Sample, positions: list[int], summaries: list[Lazy] | None
) -> dict[str, Quantity]:
    """Groups past the point where the columns use up the rows are not even summarised."""
    widths = study.group_widths(bank)[positions]
    n_tested = np.count_nonzero(widths.cumsum() + study.covariates.width < study.n_rows - 1)
    if n_tested < len(positions):
        bank, summaries = bank.of_sources(np.isin(study.group_of, positions[:n_tested])), None
    if summaries is None:
        summaries = [chunk.by_shard for chunk in sample.summarise(design_of(study, bank))]
    label = subject_label(study)
    (order,) = entry_orders(study, sample, [bank], label)
    layout = layout_of(study, bank, label)
    return ordered_tests(sample, summaries, layout, tuple(positions[:n_tested]), order.finer)
