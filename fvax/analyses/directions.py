"""Directions that do not make up the latent space: which are listed, and how they are found.

Their figures come from a second reading of the rows, and the totals from the first.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import getitem

import numpy as np

from fvax.analyses.setup import WIDE_LATENT
from fvax.graph.budget import Budget
from fvax.graph.covariances import covariances
from fvax.graph.sample import Design, Sample
from fvax.graph.scores import Scores, ScoreTargets
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.graph.vectors import by_chunk, overlap_quantities, readout_quantities
from fvax.inputs import Bank, Study
from fvax.inputs.limits import MAX_COLUMNS, check_covariance, check_operators
from fvax.kernels.directions import search
from fvax.kernels.directions.covariance import dimensions
from fvax.kernels.directions.principal import Directions, spectrum
from fvax.kernels.directions.projection import keep_axes
from fvax.kernels.directions.readouts import Readouts
from fvax.kernels.inference.resampling import Halves
from fvax.results.assembly import labels
from fvax.results.declaring import Variable

_PER_GROUP, _FEWEST_UNITS = 3, 4
# Principal directions beyond the listed ones, which take up the rounding of the first guess.
_OVERSAMPLED = 10
# With fewer spare rows for each latent column, the last residual directions would owe their small
# residuals to chance, and so seem explained.
_ROWS_PER_RESIDUAL = 50
# These describe the rows that the listed directions were fitted on.
_OF_THE_LISTED = ("column_correlation", "n_orderings")


@dataclass(frozen=True)
class Listed:
    """The sample that lists the directions, and what is known of them."""

    sample: Sample
    quantities: dict[str, Quantity]
    covariances: Lazy | None = None


def scored_targets(study: Study, bank: Bank) -> Directions | None:
    """The directions, unless one reading of the rows lists them. `bank` is the one to find them."""
    asked, n_latent = study.options.directions, len(study.latent.columns)
    side = dimensions(study.n_rows, n_latent)
    if study.given is not None:
        directions = Directions.axes(study.given.labels)
    elif asked in ("aligned", "unexplained"):
        if study.is_wide:
            raise ValueError(
                f"directions={asked!r} rests on an in-sample fit, and a bank of over "
                f"{MAX_COLUMNS:,} columns has none. Reduce the bank, as with a PCA of each group."
            )
        directions = Directions.axes(
            _aligned(study, bank) if asked == "aligned" else _left(study, bank)
        )
    elif isinstance(asked, int) and max(WIDE_LATENT, 4 * asked) < side == n_latent:
        directions = Directions.leading(asked, study.n_rows, asked + _OVERSAMPLED)
    else:
        return None
    check_covariance(study.n_rows, study.latent.n_encoders, n_latent)
    return directions


def open_listed(
    study: Study,
    whole: Sample,
    directions: Directions,
    designs: Sequence[Design],
    finder: tuple[Bank, Budget] | None = None,
) -> Listed:
    """`whole` has been summarised. `finder` is its budget of the bank that decides directions."""
    graph, options, axes = whole.graph, study.options, whole.axes[0]
    targets = ScoreTargets.of(whole.targets, directions, options.chunk("direction"))
    halves = _halves(study, whole) if options.directions == "aligned" else None
    spread = covariances(whole, axes, halves, rough=directions.principal)
    if directions.principal:
        # The scores' own principal directions then take out the rounding of this first guess.
        guess = step(getitem, graph.call(spectrum, spread.whole, axes, directions.count), 1)
        return Listed(Scores(whole, targets, designs, guess, None), {}, spread.whole)
    if study.given is not None:
        found = graph.constant(search.Found(study.given.loadings))
    else:
        assert finder is not None
        bank, budget = finder
        reduced = whole.unmixed(budget.design)
        scaled = replace(reduced, summary=graph.call(keep_axes, reduced.summary, axes))
        fitted = whole.by_shard(scaled) if halves else scaled.summary, budget.n_covariates
        if halves is None:
            found = graph.call(search.unexplained, *fitted, spread.whole, axes, directions.count)
        else:
            game = budget.players, budget.settings.play.operators, _counts(study, bank)
            half = attribute(halves, "choosing"), spread.choosing
            found = graph.call(search.aligned, *fitted, *half, axes, *game)
    readouts = graph.call(Readouts.of, attribute(found, "loadings"), spread.whole, axes)
    sample = Scores(whole, targets, designs, attribute(readouts, "live"), halves)
    live = step(np.greater, attribute(readouts, "score_sd"), 0)
    quantities = readout_quantities(sample, readouts) | {
        "variance_fraction": by_chunk(sample, attribute(readouts, "variance_fraction")),
        "well_separated": by_chunk(sample, step(np.logical_and, attribute(found, "apart"), live)),
    }
    if halves is not None:
        owner = np.repeat(np.arange(len(study.groups)), _counts(study, bank))
        quantities |= overlap_quantities(sample, readouts, owner)
        quantities["direction_group"] = Quantity.of(labels(study.groups)[owner])
    return Listed(sample, quantities, spread.whole)


def joined(
    table: Mapping[str, Variable], whole: Mapping[str, Quantity], listed: Mapping[str, Quantity]
) -> dict[str, Quantity]:
    """Each direction's figures from the one, and the totals and the facts from the other."""
    found = {name: own for name, own in whole.items() if "direction" not in table[name].dims} | {
        name: own
        for name, own in listed.items()
        if "direction" in table[name].dims or name in _OF_THE_LISTED
    }
    for name, worse in (("enough_units", np.minimum), ("untested", np.bitwise_or)):
        if name in found:
            found[name] = Quantity.of(step(worse, whole[name].value, listed[name].value))
    return found


def _counts(study: Study, bank: Bank) -> np.ndarray:
    """(group,) the aligned directions of each."""
    most = min(_PER_GROUP, len(study.latent.columns))
    return np.minimum(study.group_widths(bank), most).astype(int)


def _aligned(study: Study, bank: Bank) -> list[str]:
    n_columns = study.latent.values.shape[1]
    check_operators(len(study.groups), min(len(bank.columns), n_columns, study.n_rows))
    pairs = zip(study.groups, _counts(study, bank), strict=True)
    return [f"{group} {i}" for group, count in pairs for i in range(count)]


def _left(study: Study, bank: Bank) -> list[str]:
    count, spare = len(study.latent.columns), study.n_rows - 1 - bank.width - study.covariates.width
    if spare < 1:
        raise ValueError(
            f"The features leave nothing unexplained: they have as many columns as there are rows "
            f"({study.n_rows:,}). Use fewer features, or directions='pca'."
        )
    if spare < _ROWS_PER_RESIDUAL * count:
        count = -(-min(count, spare) // 2)
    return [f"residual {i}" for i in range(count)]


def _halves(study: Study, whole: Sample) -> Lazy:
    plan = whole.resampling.plan
    if plan.n_units < _FEWEST_UNITS:
        raise ValueError(
            f"Aligned directions are chosen on half of the {plan.unit}s and judged on the others, "
            f"so they need at least {_FEWEST_UNITS}, and there are {plan.n_units}."
        )
    return whole.graph.call(
        Halves.of, whole.plan, study.options.n_bootstrap > 0, plan.n_repeats > 1
    )
