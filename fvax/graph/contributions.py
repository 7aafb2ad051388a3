"""The tasks behind ordered contributions: from moments where they can be, else from the rows."""

from typing import Any

import numpy as np

from fvax.graph.sample import INNER_TASKS, Chunk, Design, Sample
from fvax.graph.slabs import even_chunks, spans
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.kernels.directions import variances
from fvax.kernels.ordered import by_ridge
from fvax.kernels.ordered.by_model import prepare_rows, score_model, score_ridge
from fvax.kernels.ordered.scores import Experiment, Scored, by_fold, fold_weights, join, pooled
from fvax.kernels.summary.shards import Summary

# Each chunk of targets' figures in each fold, and each fold's variance kept by PCA.
Folds = tuple[list[list[Lazy]], list[Lazy]]


def ridge_folds(
    sample: Sample, design: Design, chunks: list[Chunk], experiment: Experiment
) -> Folds:
    """The held-out ridge's folds. Each chunk of targets is fitted on its own."""
    graph, plan, folds = sample.graph, sample.plan, range(sample.resampling.n_folds)
    asked, scored = graph.constant(experiment), []
    for chunk, targets in zip(chunks, sample.targets.sets, strict=True):
        data = sample.tabulated(chunk), plan, asked
        inner = [
            graph.call(by_ridge.inner_errors, *data, piece, INNER_TASKS)
            for piece in range(INNER_TASKS)
        ]
        if not callable(experiment.metric):
            scored.append([graph.call(by_ridge.score_fold, *data, f, *inner) for f in folds])
            continue
        (rows,) = sample.rows(design.parts, targets, targets.shape[:1])
        live = graph.call(_live, [chunk.whole], 1)
        fits = [graph.call(by_ridge.fit_fold, *data, fold, *inner) for fold in folds]
        scored.append([graph.call(score_ridge, rows, live, plan, asked, f, fits[f]) for f in folds])
    first = chunks[0].by_shard, plan, attribute(asked, "recipe")
    return scored, [graph.call(by_ridge.kept_variance, *first, fold) for fold in folds]


def model_folds(
    sample: Sample, design: Design, chunks: list[Chunk], experiment: Experiment, model: Any
) -> Folds:
    """A user's model's folds. It sees all of an encoder's targets, whatever the chunks."""
    graph, plan, targets = sample.graph, sample.plan, sample.targets
    asked, estimator = graph.constant(experiment), graph.constant(model)
    (rows,) = sample.rows(design.parts, targets.values, targets.values.shape[:1])
    live = graph.call(_live, [chunk.whole for chunk in chunks], targets.n_encoders)
    encoders = spans([len(targets.directions.labels)] * targets.n_encoders)
    scored, kept = [], []
    for fold in range(sample.resampling.n_folds):
        recipe = attribute(asked, "recipe")
        preparation = graph.call(prepare_rows, rows, design.precision, plan, recipe, fold)
        rest = live, plan, asked, fold, preparation, estimator
        scored.append([graph.call(score_model, rows, own, *rest) for own in encoders])
        kept.append(attribute(preparation, "kept"))
    return [
        [step(_cut, fold, directions) for fold in scored] for directions in targets.chunks
    ], kept


def contribution_quantities(
    folds: Folds, experiment: Experiment, fold_chunk: int
) -> dict[str, Quantity]:
    (scored, kept), recipe = folds, experiment.recipe
    sizes = even_chunks(len(kept), fold_chunk)
    names = ["contribution", "score", *["score_shuffled"] * (experiment.method == "permute_below")]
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
        "n_columns": Quantity.of(np.array(recipe.widths)),
        "entry_order": Quantity.of(np.arange(len(recipe.widths))),
    }


def _live(chunks: list[Summary], n_encoders: int) -> np.ndarray:
    """(encoder * direction,) whether each target varies."""
    return np.hstack([variances(chunk).reshape(n_encoders, -1) for chunk in chunks]).ravel() > 0


def _cut(encoders: list[Scored], directions: slice) -> Scored:
    return join([own.select(directions) for own in encoders])
