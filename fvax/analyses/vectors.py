"""What a budget stores for `transform`, `inverse_transform`, `predict` and `erase`."""

from typing import Any

import numpy as np

from fvax.analyses.directions import Listed
from fvax.graph import vectors
from fvax.graph.budget import Budget
from fvax.graph.sample import Design
from fvax.graph.tasks import Lazy, Quantity, step
from fvax.inputs import Bank, Study
from fvax.inputs.frames import recorded_encoding
from fvax.kernels.directions.erasure import component_counts
from fvax.kernels.directions.readouts import Readouts
from fvax.results.assembly import labels

# The most numbers in each of the variables that `erase` needs.
MAX_COMPONENTS = 2**24


def vector_quantities(
    study: Study, listed: Listed, design: Design, budget: Budget
) -> tuple[dict[str, Quantity], dict[str, Any]]:
    """The quantities and their coordinates. `budget` is the listed one of the study's own bank."""
    sample, bank = listed.sample, study.bank
    coords: dict[str, Any] = {}
    assert bank is not None
    whole, spread = sample.whole, listed.covariances
    quantities = vectors.axes_quantities(whole)
    if whole is sample and not study.is_wide:
        spread = vectors.own_covariances(sample, design)
    loadings: list[Lazy] | None = None
    if sample.targets.directions.principal:
        quantities |= vectors.principal_quantities(sample, budget.variance)
    elif whole is not sample:
        blocks = listed.quantities["loading"].blocks[0], listed.quantities["score_sd"].blocks[0]
        loadings = [step(_live, *own) for own in zip(*blocks, strict=True)]
    elif spread:
        readouts = sample.graph.call(Readouts.of_axes, spread, sample.unmixed(design).axes)
        quantities |= vectors.readout_quantities(sample, readouts)
    if study.is_wide:
        return quantities, coords
    if not study.ladder:
        quantities |= vectors.coefficient_quantities(sample, design, budget.whole, loadings)
        # Without covariates a blank one stands in, so that any two results can be joined.
        fixed, own = study.covariates.features, quantities["covariate_coefficient"]
        names = labels(fixed.names)[fixed.listed] if fixed.names else labels([""])
        quantities["covariate_coefficient"] = own.mapped(_listed, fixed.listed)
        tables = study.features, study.given_covariates
        quantities["encoding"] = Quantity.of(labels(list(map(recorded_encoding, tables))))
        coords |= {"covariate": names, "encoded_table": labels(["features", "covariates"])}
    group_of = study.group_of[_sources(bank)]
    counts = component_counts(group_of, len(study.groups), len(study.latent.columns))
    size = counts.sum() * max(study.latent.values.shape[1], len(counts))
    if spread and 0 < size <= MAX_COMPONENTS:
        quantities |= vectors.component_quantities(whole, design, group_of, spread)
        member = np.repeat(np.eye(len(counts), dtype=np.int8), counts, axis=0)
        quantities["component_member"] = Quantity.of(member)
        coords["group_component"] = np.arange(len(member))
    return quantities, coords


def _sources(bank: Bank) -> np.ndarray:
    """The source of each column, then of each coded level."""
    return np.append(bank.origin, np.repeat(np.array(bank.coded, int), bank.coded_sizes))


def _listed(values: np.ndarray, order: np.ndarray) -> np.ndarray:
    return values[:, order] if len(order) else np.zeros((len(values), 1))


def _live(loading: np.ndarray, score_sd: np.ndarray) -> np.ndarray:
    return loading.mT * (score_sd > 0)[:, None]
