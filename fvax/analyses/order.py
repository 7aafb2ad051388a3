"""The order in which groups may enter: as `after` states it, or as the labels are nested."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvax.graph.nesting import find_determined
from fvax.graph.sample import Sample
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.inputs import Bank, Study
from fvax.inputs.groups import read_after
from fvax.kernels.labels.nesting import Sources, nesting


@dataclass(frozen=True)
class Order:
    """One bank's."""

    after: Lazy | np.ndarray  # (group, earlier group)
    nested: Lazy | np.ndarray  # (source,) whether a finer label determines it
    quantities: dict[str, Quantity]
    finer: Lazy | None = None  # as in `Nesting`


def entry_orders(
    study: Study, sample: Sample, banks: Sequence[Bank], subjects: int | None
) -> list[Order]:
    """`subjects` is the source that is their own label, if one is."""
    unnested = np.zeros(len(study.sources), bool)
    if not study.has_games:
        return [Order(np.zeros((0, 0), bool), unnested, {})] * len(banks)
    asked, n_groups = study.options.after, len(study.groups)
    stated = read_after({} if asked == "auto" else asked, study.groups)
    labels = np.array([j for j in study.features.levels if study.group_of[j] >= 0], int)
    if not len(labels):
        return [Order(stated, unnested, _recorded(stated))] * len(banks)
    covariates, orders = study.covariates, []
    parts = study.features.values, covariates.values, *covariates.code_parts
    with_gaps = np.array([j for j in labels if study.features.levels[j].has_missing], int)
    found = find_determined(sample, [part for part in parts if part.shape[1]], labels, with_gaps)
    fixed = [1] * len(covariates.columns) + [size - 1 for size in covariates.coded_sizes]
    for bank in banks:
        widths = np.append(bank.widths(len(study.sources)), fixed).astype(int)
        pairs = np.array(study.pairs, int).reshape(-1, 2)
        own = sample.graph.call(
            nesting, found, Sources(labels, pairs, study.group_of, widths, n_groups, subjects)
        )
        after = attribute(own, "after") if asked == "auto" and n_groups > 1 else stated
        columns = attribute(own, "columns")
        counts = {
            "nested_columns": Quantity.of(columns),
            "n_nested": Quantity.of(step(sum, columns)),
        }
        nested, finer = attribute(own, "nested"), attribute(own, "finer")
        orders.append(Order(after, nested, _recorded(after) | counts, finer))
    return orders


def _recorded(after: Lazy | np.ndarray) -> dict[str, Quantity]:
    return {"enters_after": Quantity.of(after)}
