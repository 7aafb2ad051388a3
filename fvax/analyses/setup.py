"""From a study to the graph's terms, the same way for every analysis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fvax.graph.sample import Design, Sample, Targets
from fvax.graph.tasks import Graph
from fvax.graph.wide import WideSample, is_wide
from fvax.inputs import Bank, Study
from fvax.inputs.folds import plan_resampling
from fvax.inputs.limits import check_covariance
from fvax.kernels.directions.principal import Directions
from fvax.kernels.inference.spaces import Layout
from fvax.kernels.summary.levels import Coding, References

# Past this many columns, principal directions cost so much that only those listed are found.
WIDE_LATENT = 1024


def design_of(study: Study, bank: Bank) -> Design:
    """The covariates, then the bank."""
    fixed = study.covariates
    parts = tuple(own.values for own in (fixed, bank) if own.columns)
    n_covariates, others = len(fixed.columns), study.other_levels(bank)
    references = References(
        n_covariates,
        tuple(1 + own for own in fixed.other_levels),
        tuple(1 + n_covariates + own for own in others),
        len(others) - len(bank.referenced),
    )
    return Design(
        parts or (np.empty((study.n_rows, 0)),),
        np.append(fixed.precision, bank.precision),
        references,
        (*fixed.code_parts, *bank.code_parts),
        Coding((*fixed.coded_sizes, *bank.coded_sizes), len(fixed.coded)),
    )


def layout_of(study: Study, bank: Bank, subjects: int | None) -> Layout:
    """What tests need to know of that design. `subjects` is the source that is their label."""
    sizes = {j: own.count for j, own in study.features.levels.items()}
    n_covariates = len(study.covariates.columns)
    groups = study.group_of, len(study.groups)
    return Layout(n_covariates, bank.origin, bank.coded, *groups, sizes, subjects)


def open_sample(
    study: Study,
    designs: Sequence[Design],
    *determinants: object,
    repeated: bool = True,
    for_totals: bool = False,
) -> Sample:
    """The rows, folds and directions that `designs` share.

    `determinants` are all else that decides the analysis's tasks. `repeated` lets few rows have
    their folds repeated. A sample that is only `for_totals` has its directions in one chunk.
    """
    latent, options = study.latent, study.options
    n_encoders = latent.n_encoders
    directions, chunk = _directions(study), options.chunk("direction")
    resampling = plan_resampling(study, repeated)
    wide = is_wide(study.n_rows, n_encoders, len(latent.columns), resampling)
    if for_totals:
        chunk = len(latent.columns)
        directions = Directions.axes(latent.columns) if wide or chunk > WIDE_LATENT else directions
    if directions.principal:
        check_covariance(study.n_rows, n_encoders, len(latent.columns))
    targets = Targets(
        latent.values if latent.sparse is None else latent.sparse,
        n_encoders,
        latent.precision,
        directions,
        chunk,
        options.standardize,
        for_totals,
    )
    labels = latent.encoders, study.groups, study.sources, study.n_dropped, study.settings
    rows = targets, designs, study.weights, resampling, study.group_of, study.given
    # One text is hashed at once, where a tuple's items would be one by one.
    names = (
        study.row_labels,
        repr((latent.columns, study.covariates.columns, sorted(study.features.derived))),
    )
    graph = Graph(*rows, *labels, *names, options.recorded(), options.chunks, *determinants)
    kind = WideSample if wide and directions.principal else Sample
    return kind(graph, targets, study.weights, resampling, designs)


def recorded_settings(study: Study, sample: Sample) -> dict[str, Any]:
    """The options that decide the numbers, fit for JSON."""
    options = study.options
    n_folds = options.n_folds if isinstance(options.cv, str) else sample.resampling.n_folds
    return options.recorded() | {"n_folds": n_folds} | study.settings


def _directions(study: Study) -> Directions:
    asked, columns = study.options.directions, study.latent.columns
    if asked == "axes":
        return Directions.axes(columns)
    if len(columns) == 1 and columns != ("0",):  # a single target is its own principal direction
        return Directions(columns, 1, principal=True)
    return Directions.leading(asked if isinstance(asked, int) else None, study.n_rows, len(columns))
