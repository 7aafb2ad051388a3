"""The tasks behind p-values."""

from operator import getitem

import numpy as np

from fvax.graph.sample import Sample
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.kernels.inference.fits import added_correlations
from fvax.kernels.inference.hypotheses import Tested, in_order, of_a_budget, pooled_p, run_tests
from fvax.kernels.inference.spaces import Layout


def budget_tests(
    sample: Sample,
    summaries: list[Lazy],
    layout: Layout,
    after: Lazy | np.ndarray,
    finer: Lazy | None,
) -> dict[str, Quantity]:
    tested = _run(sample, summaries, layout, step(of_a_budget, after), finer)
    totals = sample.graph.call(pooled_p, tested)
    p, count = [attribute(own, "p") for own in tested], layout.n_groups
    quantities = {"untested": Quantity.of(attribute(tested[0], "untested"))}
    for name, total, at in (
        ("r2_p", "rho_p", 0),
        ("alone_p", "global_alone_p", slice(1, 1 + count)),
        ("unique_p", "global_unique_p", slice(1 + count, None)),
    ):
        quantities[name] = Quantity.of(*sample.steps(getitem, p, (slice(None), at)))
        quantities[total] = Quantity.of(step(getitem, totals, (slice(None), at)))
    return quantities


def levels_in_order(
    sample: Sample,
    summaries: list[Lazy],
    layout: Layout,
    after: Lazy | np.ndarray,
    source_of: np.ndarray,
) -> Quantity:
    return Quantity.of(*sample.each(added_correlations, summaries, layout, after, source_of))


def ordered_tests(
    sample: Sample,
    summaries: list[Lazy],
    layout: Layout,
    order: tuple[int, ...],
    finer: Lazy | None,
) -> dict[str, Quantity]:
    """`order` holds the leading groups that can be tested. The others get NaN."""
    tested = _run(sample, summaries, layout, step(in_order, order, layout.n_groups), finer)
    return {
        "contribution_p": Quantity.of(*sample.steps(_padded, tested, layout.n_groups)),
        "untested": Quantity.of(attribute(tested[0], "untested")),
    }


def _run(
    sample: Sample, summaries: list[Lazy], layout: Layout, hypotheses: Lazy, finer: Lazy | None
) -> list[Lazy]:
    how = sample.plan, sample.graph.constant(layout), hypotheses, finer, sample.targets.n_encoders
    return sample.each(run_tests, summaries, *how, sample.targets.for_totals)


def _padded(tested: Tested, n_groups: int) -> np.ndarray:
    return np.pad(tested.p, [(0, 0), (0, n_groups - tested.p.shape[1])], constant_values=np.nan)
