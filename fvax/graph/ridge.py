"""The tasks of the ridge's nested cross-validation, which budgets and contributions share."""

from collections.abc import Callable
from typing import Any

from fvax.graph.sample import Chunk, Design, Sample
from fvax.graph.tasks import Lazy, step
from fvax.kernels.ridge.model import Model
from fvax.kernels.ridge.nested import inner_splits, outer_splits
from fvax.kernels.ridge.sources import DesignRows

# Tasks that share the inner folds of one batch of chunks.
_INNER_TASKS = 5
# With no more rows than this for each column, the rows are smaller than their shards' moments.
_ROWS_PER_COLUMN = 4


class Ridge:
    """Lists run over the chunks of directions.

    From real rows, the features' part of the work is done once for all the chunks. From moments,
    each chunk stands alone.
    """

    def __init__(
        self, sample: Sample, design: Design, model: Model, real_rows: bool = False
    ) -> None:
        self.sample, graph, n_rows = sample, sample.graph, sample.targets.values.shape[0]
        self.model = graph.constant(model)
        few_rows = n_rows <= _ROWS_PER_COLUMN * len(design.precision) and not design.codes
        self.real_rows = real_rows or few_rows
        if self.real_rows:
            # The targets alone, so that a wide design is never factorised for their sake.
            self.chunks: list[Chunk] = sample.summarise(design.without_columns(), keep=True)
            self.summaries = [chunk.by_shard for chunk in self.chunks]
            (rows,) = sample.rows(design.parts, design.without_columns().parts[0], (n_rows,))
            source = graph.call(
                DesignRows.of, rows, design.precision, sample.plan, name="design_rows"
            )
            self.sources = [source] * len(self.chunks)
            batches = [(source, self.summaries)]
        else:
            self.chunks = sample.summarise(design)
            self.sources = self.summaries = list(map(sample.tabulated, self.chunks))
            batches = [(own, [own]) for own in self.summaries]
        self._batches = []
        for source, summaries in batches:
            how = sample.plan, self.model
            inner = [
                graph.call(inner_splits, source, summaries, *how, piece, _INNER_TASKS)
                for piece in range(_INNER_TASKS)
            ]
            call = graph.call if len(summaries) > 1 else step
            folds = range(sample.resampling.n_folds)
            outer = [call(outer_splits, source, summaries[0], *how, fold) for fold in folds]
            self._batches.append((summaries, inner, outer))

    @property
    def outer(self) -> list[Lazy]:
        """Each fold's prepared rows."""
        return self._batches[0][2]

    def score(self, function: Callable[..., Any], *args: object) -> list[list[Lazy]]:
        """[chunk][fold] calls of a `score_fold`. List arguments give each chunk its own item."""
        places = [
            (summary, place, inner, outer)
            for summaries, inner, outer in self._batches
            for place, summary in enumerate(summaries)
        ]
        return [
            [
                self.sample.graph.call(
                    function, own, inner, self.model, fold, summary, place, *rest
                )
                for fold, own in enumerate(outer)
            ]
            for (summary, place, inner, outer), rest in zip(
                places, self.sample.spread(args), strict=True
            )
        ]
