"""The budgets of one or more banks on the same rows: what `decompose` and `ladder` share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from fvax.analyses.setup import design_of, layout_of, open_sample
from fvax.graph.budget import Budget, BudgetSettings
from fvax.graph.facts import counted_rows, direction_facts, sample_facts
from fvax.graph.games import ExactPlay, SampledPlay
from fvax.graph.replicates import ReplicateSettings, replicate_quantities
from fvax.graph.tasks import Quantity
from fvax.inputs import Bank, Inputs
from fvax.inputs.options import Options
from fvax.kernels.shapley.coalitions import Coalitions
from fvax.kernels.shapley.exact import tree_work
from fvax.kernels.shapley.game import Players
from fvax.results.assembly import assemble, group_coords, labels

MAX_EXACT_GROUPS = 30
# With shapley="auto", a game is exact up to this many groups, or this much work (about 2 s).
_ALWAYS_EXACT, _CHEAP_WORK = 14, 2e9


class Budgets:
    """Lazy budgets, one for each of `banks`, which differ only in their features."""

    def __init__(
        self, banks: Sequence[Inputs], options: Options, probe: Bank | None = None
    ) -> None:
        """`probe` is inspected for dependent rows, in place of the first bank."""
        self.inputs, self.options = banks[0], options
        first, n_groups = banks[0], len(banks[0].groups)
        designs = [design_of(first.covariates, bank.features) for bank in banks]
        self.probe = designs[0] if probe is None else design_of(first.covariates, probe)
        self.sample = open_sample(first, options, [self.probe, *designs])
        n_directions = sum(self.sample.targets.direction_chunks)
        self.exact = _is_exact(options.shapley, banks, n_directions)
        self.stored = Coalitions.stored(n_groups, n_directions, self.exact)
        self.budgets: list[Budget] = []
        self.levels: list[dict[str, Quantity]] = []
        for bank, design in zip(banks, designs, strict=True):
            players = Players(bank.group_of, n_groups)
            play = (
                ExactPlay(players, self.stored)
                if self.exact
                else SampledPlay(players, self.stored, options.seed)
            )
            intervals = options.n_bootstrap > 0
            settings = BudgetSettings(
                play, options.tolerance, options.cv_shares, options.chunk("fold"), intervals
            )
            budget = Budget(self.sample, design, settings)
            quantities = budget.quantities | {"n_features": Quantity.of(len(bank.features.columns))}
            if intervals:
                asked = ReplicateSettings(
                    options.n_bootstrap, options.ci, options.chunk("bootstrap")
                )
                quantities |= replicate_quantities(budget, asked)
            self.budgets.append(budget)
            self.levels.append(quantities)

    def dataset(self, kind: str, coords: dict[str, Any], **settings: Any) -> xr.Dataset:
        """The labelled result; `coords` gives the features and any levels."""
        inputs, sample, chunks = self.inputs, self.sample, self.budgets[0].chunks
        coords = (
            coords
            | group_coords(inputs.groups)
            | {"member": (("coalition", "group"), self.stored.member)}
        )
        if self.options.n_bootstrap:
            coords |= {
                "bootstrap": np.arange(self.options.n_bootstrap),
                "ci_bound": labels(["lower", "upper"]),
            }
        shared = direction_facts(sample, chunks) | sample_facts(sample, counted_rows(chunks[0]))
        shared["n_dropped"] = Quantity.of(inputs.n_dropped)
        shared["n_covariates"] = Quantity.of(len(inputs.covariates.columns))
        used = "exact" if self.exact else "sampled"
        layout = layout_of(kind, inputs, sample, self.options, coords, shapley=used, **settings)
        shapes = {"n_samples": inputs.latent.values.shape[0]}
        return assemble(sample.graph, layout, shared, self.levels, shapes)


def feature_coords(
    names: Sequence[str], sources: Sequence[str], groups: np.ndarray
) -> dict[str, Any]:
    return {
        "feature": labels(names),
        "feature_group": ("feature", groups),
        "feature_source": ("feature", labels(sources)),
    }


def _is_exact(shapley: str, banks: Sequence[Inputs], n_directions: int) -> bool:
    n_groups = len(banks[0].groups)
    if shapley == "exact" and n_groups > MAX_EXACT_GROUPS:
        raise ValueError(
            f"An exact Shapley game over {n_groups} groups has 2^{n_groups} coalitions, and the "
            f"limit is {MAX_EXACT_GROUPS} groups. Pass shapley='sampled', or merge groups."
        )
    if shapley != "auto":
        return shapley == "exact"
    widths = [np.bincount(bank.group_of, minlength=n_groups) for bank in banks]
    return (
        n_groups <= _ALWAYS_EXACT
        or max(tree_work(own, n_directions) for own in widths) <= _CHEAP_WORK
    )
