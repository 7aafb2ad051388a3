"""The tasks behind ordered contributions: from moments where they can be, else from the rows."""

from dataclasses import dataclass

import numpy as np

from fvax.graph.ridge import Ridge
from fvax.graph.sample import Chunk, Design, Sample
from fvax.graph.slabs import even_chunks, spans
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.kernels.directions.projection import variances
from fvax.kernels.ordered import by_ridge
from fvax.kernels.ordered.by_model import prepare_rows, score_model
from fvax.kernels.ordered.estimators import Estimator
from fvax.kernels.ordered.scores import Experiment, Scored, by_fold, fold_weights, join, pooled
from fvax.kernels.ridge.model import Model
from fvax.kernels.summary.shards import Summary


@dataclass(frozen=True)
class Folds:
    chunks: list[Chunk]  # the targets' summaries
    scored: list[list[Lazy]]  # [chunk][fold]
    kept: list[Lazy]  # each fold's variance kept by PCA
    summaries: list[Lazy] | None = None  # of the whole design, if the folds made them


def ridge_folds(sample: Sample, design: Design, experiment: Experiment) -> Folds:
    """The held-out ridge's folds. A user's metric needs the real rows."""
    graph, on_rows = sample.graph, callable(experiment.metric)
    model = Model(design.references, experiment.recipe, experiment.fits)
    ridge, given = Ridge(sample, design, model, on_rows), None
    if on_rows:
        sets = (sample.rows((), own, own.shape[:1])[0] for own in sample.targets.sets)
        given = [attribute(rows, "targets") for rows in sets]
    scored = ridge.score(by_ridge.score_fold, graph.constant(experiment), given)
    kept = [graph.call(by_ridge.kept_variance, own) for own in ridge.outer]
    summaries = None if ridge.real_rows else [chunk.by_shard for chunk in ridge.chunks]
    return Folds(ridge.chunks, scored, kept, summaries)


def model_folds(
    sample: Sample,
    design: Design,
    experiment: Experiment,
    model: Estimator,
    subjects: np.ndarray | None,
) -> Folds:
    """A user's model's folds. It sees all of an encoder's targets, whatever the chunks."""
    graph, plan, targets = sample.graph, sample.plan, sample.targets
    asked, estimator, units = map(graph.constant, (experiment, model, subjects))
    chunks = sample.summarise(design.without_columns())
    (rows,) = sample.rows(design.parts, targets.values, targets.values.shape[:1])
    live = graph.call(_live, [chunk.whole for chunk in chunks], targets.n_encoders)
    encoders = spans([len(targets.directions.labels)] * targets.n_encoders)
    scored, kept = [], []
    for fold in range(sample.resampling.n_folds):
        how = design.precision, design.references.listed, plan, asked, fold
        prepared = graph.call(prepare_rows, rows, *how)
        rest = live, units, prepared, asked, fold, estimator
        scored.append(
            [graph.call(score_model, rows, own, *rest, limited=False) for own in encoders]
        )
        kept.append(graph.call(getattr, prepared, "kept"))
    return Folds(chunks, [[step(_cut, fold, at) for fold in scored] for at in targets.chunks], kept)


def contribution_quantities(
    folds: Folds, experiment: Experiment, fold_chunk: int
) -> dict[str, Quantity]:
    scored, kept, recipe = folds.scored, folds.kept, experiment.recipe
    sizes = even_chunks(len(kept), fold_chunk)
    names = ["contribution", "score", "covariate_score"]
    if experiment.method == "permute_below":
        names.append("score_shuffled")
    quantities = {name: Quantity.of(*(step(pooled, own, name) for own in scored)) for name in names}
    for name in names[:2]:
        blocks = [[step(by_fold, own[at], name) for own in scored] for at in spans(sizes)]
        quantities[f"{name}_fold"] = Quantity(blocks, sizes)
    blocks = [[step(fold_weights, own, at) for own in scored] for at in spans(sizes)]
    reduced = any(map(recipe.reduces, range(len(recipe.widths))))
    share = step(np.mean, kept, 0) if reduced else np.ones(len(recipe.widths))
    return quantities | {
        "fold_weight": Quantity(blocks, sizes),
        "pca_variance": Quantity.of(share),
        "entry_order": Quantity.of(np.arange(len(recipe.widths))),
    }


def count_unscored(sample: Sample, folds: Folds) -> Quantity:
    """How many targets vary, and still have a figure that is no number."""
    return Quantity.of(sample.graph.call(_unscored, *folds.scored))


def _unscored(*chunks: list[Scored]) -> int:
    figures = (join(own) for own in zip(*chunks, strict=True))
    sums = sum(own.contribution.sum(1) + own.score for own in figures)
    return int(np.count_nonzero(~np.isfinite(sums)))


def _live(chunks: list[Summary], n_encoders: int) -> np.ndarray:
    """(encoder * direction,) whether each target varies."""
    return np.hstack([variances(chunk).reshape(n_encoders, -1) for chunk in chunks]).ravel() > 0


def _cut(encoders: list[Scored], directions: slice) -> Scored:
    return join([own.select(directions) for own in encoders])
