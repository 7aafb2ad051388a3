"""Read a raw table as families of labels: which columns are labels, and where they are absent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from fvax.graph.slabs import as_lazy, in_lockstep, merge_delayed
from fvax.inputs.columns import BOOLEAN, interpret
from fvax.inputs.containers import DOUBLE_EPS, MISSING_CODE, Bank, Indicator, Matrix, Table
from fvax.inputs.missing import check_not_empty
from fvax.inputs.names import as_name, listing, positions, quoted
from fvax.inputs.onehot import choose_coded, map_rows, one_hot
from fvax.inputs.study import Study
from fvax.kernels.labels.census import Census, are_labels, merge_censuses, take_census
from fvax.kernels.labels.patterns import Blank, Family

MAX_BINS = 10_000
_QUANTILE_ROWS = 2**17


@dataclass(frozen=True)
class Labels:
    study: Study  # less the rows that lack a measurement, and with the bank that `alone` fits
    families: dict[int, Family]  # by group; none for a group with a continuous column
    kinds: np.ndarray  # (column,) "labels", "binned" or "continuous"
    marked: np.ndarray  # (column,) holds a value that `unlabeled` names


def read_labels(study: Study, bins: Any, unlabeled: Any) -> Labels:
    """Settle each column's kind from one look at the numbers; `study` still holds its NaNs."""
    table, drop = study.features, study.options.missing == "drop"
    numbers = [j for j in range(len(table.columns)) if j not in table.levels]
    asked, named = _read_bins(bins, study), _read_unlabeled(unlabeled, study)
    census, sampled = _census(table.values, numbers, bool(asked), drop)
    gappy = np.isin(np.arange(len(table.columns)), np.array(numbers, int)[census.n_gaps > 0])
    names = [table.columns[j] for j in numbers]
    check_not_empty(census.n_gaps == table.values.shape[0], names, "features")

    values = {
        j: np.arange(MISSING_CODE * own.has_missing, len(own.names))
        for j, own in table.levels.items()
    }
    for j, counts in zip(numbers, census.counts, strict=True):
        if counts is not None and are_labels(counts):
            values[j] = counts[0]
    binned = [j for j in asked if j not in values or isinstance(bins, Mapping)]
    kinds = np.full(len(table.columns), "continuous", object)
    kinds[list(values)], kinds[binned] = "labels", "binned"
    continuous = kinds == "continuous"
    study, kept = _complete_rows(study, census, continuous[numbers], names, drop)

    cuts = {j: own[:-1].astype(float) for j, own in values.items()}
    sample = census.sample if kept is None else census.sample[kept[sampled]]
    fills = {j: own[0] for j, own in values.items() if gappy[j]}
    for j in binned:
        values[j] = column = sample[:, numbers.index(j)]
        codes = _codes(named[j], table, j, column.dtype)
        present = column[~np.isnan(column) & ~np.isin(column, codes)].astype(float)
        cuts[j] = _bin_cuts(present, asked[j])
        if gappy[j] or codes:
            fills[j] = np.median(present) if len(present) else 0
    blanks, marked = _blanks(study, values, binned, named, gappy)
    families = {}
    for g, name in enumerate(study.groups):
        if not continuous[members := np.flatnonzero(study.group_of == g)].any():
            own = tuple(blank for blank in blanks if study.group_of[blank.columns[0]] == g)
            families[g] = Family(name, {j: cuts[j] for j in members.tolist()}, own)
    latent, columns = in_lockstep(study.latent.values, study.features.values)
    study = replace(
        study,
        latent=replace(study.latent, values=latent),
        features=replace(study.features, values=columns),
    )
    return Labels(
        replace(study, bank=_bank(study.features, blanks, fills)), families, kinds, marked
    )


def _by_column(option: Mapping[Any, Any], name: str, study: Study) -> list[tuple[int, Any, bool]]:
    """(column, value, whether it was named itself) of a dict by column or group; columns last."""
    columns, found = study.features.columns, []
    for key, value in option.items():
        if as_name(key) in study.groups and as_name(key) not in columns:
            members = np.flatnonzero(study.group_of == study.groups.index(as_name(key)))
            found += [(j, value, False) for j in members.tolist()]
        else:
            found.append((positions([key], columns, name)[0], value, True))
    return sorted(found, key=lambda entry: entry[2])


def _read_bins(bins: Any, study: Study) -> dict[int, int | np.ndarray]:
    """By number column: how many bins, or their edges."""
    table = study.features
    if not isinstance(bins, Mapping):
        every = [j for j in range(len(table.columns)) if j not in table.levels]
        return {} if bins is None else dict.fromkeys(every, _checked_bins(bins, "bins"))
    asked = {}
    for j, value, itself in _by_column(bins, "bins", study):
        if j not in table.levels:
            asked[j] = _checked_bins(value, f"bins for {quoted(table.columns[j])}")
        elif itself:
            raise ValueError(
                f"bins needs columns of numbers, but {quoted(table.columns[j])} holds labels. "
                "Take it out of bins."
            )
    return asked


def _checked_bins(value: Any, what: str) -> int | np.ndarray:
    if isinstance(value, Integral) and 2 <= int(value) <= MAX_BINS:
        return int(value)
    if pd.api.types.is_list_like(value) and all(isinstance(edge, Real) for edge in value):
        edges = np.array(list(value), float)
        if len(edges) > 1 and (edges[1:] > edges[:-1]).all():
            return edges
    raise ValueError(
        f"{what} must be a whole number from 2 to {MAX_BINS:,}, or two or more rising edges, not "
        f"{quoted(value)}. For example: bins=5, or bins={{'age': [0, 40, 65, 120]}}."
    )


def _bin_cuts(column: np.ndarray, bins: int | np.ndarray) -> np.ndarray:
    """Bins are closed above, as in `pd.qcut` and `pd.cut(include_lowest=True)`."""
    if isinstance(bins, np.ndarray):
        return np.append(np.nextafter(bins[0], -np.inf), bins[1:])
    if not len(column):
        return column
    cuts = np.unique(np.quantile(column, np.linspace(0, 1, bins + 1)[1:-1]))
    # A tie at the top, as of a capped score, would otherwise swallow the bin below it.
    return np.where(cuts < column.max(), cuts, np.nextafter(cuts, -np.inf))


def _read_unlabeled(unlabeled: Any, study: Study) -> list[list[Any]]:
    """By column: the values that mean no label."""

    def listed(value: Any) -> list[Any]:
        values = list(value) if pd.api.types.is_list_like(value) else [value]
        if not all(map(pd.api.types.is_scalar, values)):
            raise TypeError(
                "unlabeled must be a value such as 'unknown' or -1, a list of values, or a dict "
                f"of those by column or group, not {quoted(unlabeled)}."
            )
        return [each for each in values if not pd.isna(each)]

    keyed = isinstance(unlabeled, Mapping)
    named = [[] if keyed else listed(unlabeled)] * len(study.features.columns)
    for j, value, _ in _by_column(unlabeled, "unlabeled", study) if keyed else ():
        named[j] = listed(value)
    return named


def _census(
    values: Matrix, columns: list[int], for_bins: bool, locate_gaps: bool
) -> tuple[Census, np.ndarray]:
    """The census of these columns, and the rows that it sampled for quantiles."""
    n = values.shape[0]
    size = min(n, _QUANTILE_ROWS) * for_bins
    rows = np.sort(np.random.default_rng(0).choice(n, size, replace=False, shuffle=False))
    if not columns:
        values = np.empty((n, 0))
    if not isinstance(values, da.Array):
        return take_census(values, columns, rows, locate_gaps), rows
    blocks = values.rechunk({1: -1}).to_delayed(optimize_graph=False)[:, 0]
    starts = np.cumsum([0, *values.chunks[0][:-1]])
    parts = [
        dask.delayed(take_census)(block, columns, own - start, locate_gaps)
        for block, own, start in zip(
            blocks, np.split(rows, rows.searchsorted(starts[1:])), starts, strict=True
        )
    ]
    return merge_delayed(merge_censuses, parts).compute(), rows


def _complete_rows(
    study: Study, census: Census, continuous: np.ndarray, names: list[str], drop: bool
) -> tuple[Study, np.ndarray | None]:
    """The inputs without the rows that lack a measurement, and a mask if any went."""
    lacking = continuous & (census.n_gaps > 0)
    if not lacking.any():
        return study, None
    if not drop:
        raise ValueError(
            "features has missing (NaN) values in continuous columns: "
            f"{listing(names[j] for j in np.flatnonzero(lacking))}. Fill them in, pass "
            "missing='drop' to leave those rows out, or bin the columns with bins=, which makes "
            "those rows unlabeled."
        )
    kept = np.concatenate([~(own & np.packbits(lacking)).any(1) for own in census.gaps])
    rows = np.flatnonzero(kept)
    if len(rows) < 2:
        raise ValueError(
            f"missing='drop' leaves {len(rows)} of {len(kept):,} rows, and a variance needs at "
            "least 2. Fill in or drop the emptiest columns: see df.isna().mean()."
        )
    subjects = study.subjects
    return replace(
        study,
        latent=study.latent.taken(rows),
        features=replace(study.features, values=study.features.values[rows], index=None),
        covariates=replace(study.covariates, values=study.covariates.values[rows]),
        weights=None if study.weights is None else study.weights[rows],
        subjects=None if subjects is None else np.unique(subjects[rows], return_inverse=True)[1],
        row_labels=study.row_labels[rows],
        n_dropped=study.n_dropped + len(kept) - len(rows),
    ), kept


def _texts(named: list[Any]) -> tuple[str, ...]:
    """The values as a label column would spell them."""
    levels = interpret(named, None, "unlabeled", "features", categorical=True)[1]
    return levels.names if levels else ()


def _codes(named: list[Any], table: Table, j: int, dtype: Any) -> list[float]:
    """The values as column j stores them."""
    if j not in table.levels or table.levels[j] == BOOLEAN:
        numbers = [value for value in named if isinstance(value, Real | np.bool_)]
        return np.array(numbers, dtype).tolist()
    texts = _texts(named)
    return [code for code, name in enumerate(table.levels[j].names) if name in texts]


def _blanks(
    study: Study,
    values: dict[int, np.ndarray],
    binned: list[int],
    named: list[list[Any]],
    gappy: np.ndarray,
) -> tuple[list[Blank], np.ndarray]:
    """How each label can be absent, and (column,) whether `unlabeled` names one of its values."""
    table, blanks = study.features, []
    marked = np.zeros(len(table.columns), bool)
    dtype = table.values.dtype
    sets = _indicator_sets(study, {j: own for j, own in values.items() if j not in binned})
    for levels in sets:
        columns, first = list(levels), min(levels)
        texts = [text for j in columns for text in _texts(named[j])]
        chosen = np.isin([mark.level for mark in levels.values()], texts)
        reference = all(0 in _codes(named[j], table, j, dtype) for j in columns)
        marked[columns] = chosen | reference
        missing = np.array([mark.missing for mark in levels.values()])
        forms = [np.zeros(len(columns))] * reference + [*np.eye(len(columns))[chosen | missing]]
        if forms := forms + [np.full(len(columns), np.nan)] * bool(gappy[first]):
            blanks.append(Blank(columns, np.array(forms)))
    for j in sorted(set(values).difference(*sets)):
        codes = _codes(named[j], table, j, dtype)
        found = [code for code in codes if code in values[j]]
        marked[j] = bool(found)
        absent = found + [np.nan] * bool(gappy[j])
        if j in table.levels and table.levels[j].has_missing:
            absent.append(MISSING_CODE)
        if j in binned and codes:  # among measurements, a code such as -999 is no number to fit
            absent = [np.nan, *codes]
        if absent:
            blanks.append(Blank([j], np.array(absent, float)[:, None]))
    return blanks, marked


def _indicator_sets(study: Study, values: dict[int, np.ndarray]) -> list[dict[int, Indicator]]:
    """The 0/1 columns that encode one label, each with its level.

    `encode_features` records them. Those of `pd.get_dummies(dummy_na=True)` are known by their
    names: "site_b" beside "site_nan".
    """
    table = study.features
    binary = {
        j: table.columns[j]
        for j in sorted(values)
        if table.levels.get(j, BOOLEAN) == BOOLEAN and np.isin(values[j], (0, 1)).all()
    }
    dummies = [name.removesuffix("nan") for name in binary.values() if name.endswith("_nan")]
    sets: dict[tuple[int, str], dict[int, Indicator]] = {}
    for j, name in binary.items():
        mark = table.indicators.get(name)
        if mark is None and (stem := max(filter(name.startswith, dummies), key=len, default="")):
            mark = Indicator(stem, name.removeprefix(stem), name == stem + "nan")
        if mark is not None:
            sets.setdefault((study.group_of[j], mark.source), {})[j] = mark
    return [own for own in sets.values() if len(own) > 1 or binary[min(own)] in table.indicators]


def _bank(table: Table, blanks: list[Blank], fills: dict[int, float]) -> Bank:
    """The encoded table; lazy, so free until it is fitted. Gaps in numbers get an indicator."""
    width = len(table.columns) + len(fills)
    coded = choose_coded(table)
    indicators = sum(own.count for j, own in table.levels.items() if j not in coded)
    values: Matrix = as_lazy(table.values, width + indicators)
    alike = tuple(blank for blank in blanks if len(blank.forms) > 1)
    if alike or fills:
        values = map_rows(partial(_filled, blanks=alike, fills=fills), values, width, np.float64)
    columns = table.columns + tuple(f"{table.columns[j]} is missing" for j in fills)
    precision = np.append(table.precision, [DOUBLE_EPS] * len(fills))
    bank = one_hot(Table(values, columns, table.levels, precision), coded)
    return replace(bank, origin=np.array([*range(len(table.columns)), *fills])[bank.origin])


def _filled(block: np.ndarray, blanks: tuple[Blank, ...], fills: dict[int, float]) -> np.ndarray:
    """Give every absence of a label one form, so that no fit can tell them apart."""
    block = block.astype(np.float64)
    for blank in blanks:
        block[np.flatnonzero(blank.rows(block))[:, None], blank.columns] = blank.forms[0]
    gaps = np.isnan(block[:, list(fills)])
    block[:, list(fills)] = np.where(gaps, list(fills.values()), block[:, list(fills)])
    return np.hstack([block, gaps])
