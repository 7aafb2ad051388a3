"""From checked inputs and options to the graph's terms, the same way for every analysis."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from fvax.graph.sample import Design, Sample, Targets
from fvax.graph.tasks import Graph
from fvax.inputs import Bank, Inputs, RawInputs
from fvax.inputs.folds import plan_resampling
from fvax.inputs.options import Options
from fvax.results.assembly import Layout, labels


def design_of(covariates: Bank, features: Bank | None = None) -> Design:
    banks = [covariates] if features is None else [covariates, features]
    parts = tuple(bank.values for bank in banks if bank.columns) or (covariates.values,)
    precision = np.concatenate([bank.precision for bank in banks])
    return Design(parts, precision, len(covariates.columns))


def open_sample(inputs: Inputs | RawInputs, options: Options, designs: Sequence[Design]) -> Sample:
    """The rows, folds and directions that `designs` share; cv="auto" inspects the first."""
    latent = inputs.latent
    n_encoders = prod(len(own) for own in latent.encoders.values())
    principal = options.directions == "pca"
    targets = Targets(
        latent.values, n_encoders, latent.precision, principal, options.chunk("direction")
    )
    resampling = plan_resampling(latent.values.shape[0], inputs.subjects, options)
    return Sample(Graph(), targets, inputs.weights, resampling, designs)


def layout_of(
    kind: str,
    inputs: Inputs | RawInputs,
    sample: Sample,
    options: Options,
    coords: dict[str, Any],
    **settings: Any,
) -> Layout:
    """A result's layout: directions and folds, and the analysis's own `coords` and settings."""
    chunks, n_folds = sample.targets.direction_chunks, sample.resampling.n_folds
    common = {"direction": labels(inputs.latent.columns), "fold": np.arange(n_folds)}
    if sample.targets.principal:
        common |= {
            "direction": labels([f"PC{i}" for i in range(sum(chunks))]),
            "latent": common["direction"],
        }
    recorded = options.recorded() | {
        "n_folds": options.n_folds if isinstance(options.cv, str) else n_folds,
        "covariates": list(dict.fromkeys(inputs.covariates.sources)),
        "weights": inputs.weights is not None,
        "subjects": inputs.subjects is not None,
    }
    return Layout(kind, common | coords, inputs.latent.encoders, chunks, recorded | settings)
