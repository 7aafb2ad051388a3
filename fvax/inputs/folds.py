"""Turn `cv`, `n_folds` and `subjects` into a resampling plan, or say why they cannot serve."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, get_args

import numpy as np

from fvax.graph.planning import Inspection, Resampling
from fvax.inputs.containers import Table
from fvax.inputs.options import Folds, check_choice
from fvax.inputs.study import Study
from fvax.kernels.inference.excerpt import sampled_columns
from fvax.kernels.inference.resampling import Plan, make_plan, subject_positions, with_splits

Pairs = list[tuple[np.ndarray, np.ndarray]]

MAX_FOLDS = 1000


def plan_resampling(study: Study, repeated: bool = True) -> Resampling:
    """`repeated` says whether shuffled folds are repeated when rows are few."""
    n_rows, subjects, options = study.n_rows, study.subjects, study.options
    cv, splits = options.cv, None
    if isinstance(cv, int):
        raise ValueError(f"cv says how to cut the folds, not how many. Pass n_folds={cv}.")
    if not isinstance(cv, str) and (hasattr(cv, "split") or isinstance(cv, Iterable)):
        splits, kind = _splits(cv, n_rows, subjects), "given"
    else:
        check_choice("cv", cv, get_args(Folds), "a scikit-learn splitter or a list of splits")
        kind = str(cv)
    if options.n_folds > MAX_FOLDS and n_rows > MAX_FOLDS:
        raise ValueError(f"n_folds is {options.n_folds:,}, and the limit is {MAX_FOLDS:,}.")

    def plan(unit: str, positions: np.ndarray | None = None) -> Plan:
        n_folds, replicates = min(options.n_folds, n_rows), options.n_bootstrap > 0
        shuffled = repeated and kind in ("auto", "shuffled")
        made = make_plan(unit, n_rows, n_folds, options.seed, replicates, positions, shuffled)
        return made if splits is None else with_splits(made, splits)

    if subjects is not None:
        if splits is None and (count := subjects.max() + 1) < options.n_folds:
            raise ValueError(
                f"There are {count} subjects for {options.n_folds} folds, and each fold needs a "
                "subject of its own. Lower n_folds, or check the labels in subjects."
            )
        positions = subject_positions(subjects, options.seed, shuffle=kind != "blocked")
        return Resampling(plan("subject", positions))
    if splits is not None:
        contiguous = all(1 < len(test) == np.ptp(test) + 1 for _, test in splits)
        return Resampling(plan("block" if contiguous else "row"))
    if kind == "auto":
        return Resampling(plan("row"), _inspection(study, repeated))
    return Resampling(plan("row" if kind == "shuffled" else "block"))


def _inspection(study: Study, repeated: bool) -> Inspection:
    tables = [table for table in (study.features, study.given_covariates) if table.columns]
    sampled = [(table, j) for table in tables for j in sampled_columns(len(table.columns)).tolist()]
    names, width = study.latent.columns, study.latent.values.shape[1]
    return Inspection(
        tuple(table.values for table in tables),
        np.array([table.columns[j] for table, j in sampled]),
        np.array([j in table.levels for table, j in sampled]),
        np.array([_basis(study, table, j) for table, j in sampled]),
        np.array([names[j % len(names)] for j in sampled_columns(width)]),
        study.weights,
        study.options.n_bootstrap > 0,
        repeated,
    )


def _basis(study: Study, table: Table, column: int) -> int:
    """The group of a feature that a basis made, which stands for its source; -1 for any other."""
    made = table is study.features and table.columns[column] in table.derived
    return int(study.group_of[column]) if made else -1


def _splits(cv: Any, n_rows: int, subjects: np.ndarray | None) -> Pairs:
    def refusal(reason: str) -> ValueError:
        return ValueError(f"cv={type(cv).__name__} cannot serve: {reason}")

    if isinstance(cv, Iterator):
        raise refusal("it can be read only once. Pass list(cv).")
    try:
        found = cv
        if hasattr(cv, "split"):
            # A splitter that ignores groups warns when it is given them.
            grouped = "Group" in type(cv).__name__ or not type(cv).__module__.startswith("sklearn.")
            rows = np.empty((n_rows, 0)), None, subjects if grouped else None
            many = hasattr(cv, "get_n_splits") and cv.get_n_splits(*rows) > MAX_FOLDS
            found = () if many else cv.split(*rows)
        splits = [
            (_positions(train, n_rows), _positions(test, n_rows))
            for train, test in islice(found, MAX_FOLDS + 1)
        ]
    except (TypeError, ValueError) as error:
        if not hasattr(cv, "split"):
            raise refusal("each entry must be a (train, test) pair of row positions.") from error
        raise refusal(
            f"{error!s:.200} It is given the rows, with subjects= as its groups, but no class "
            "labels. Pass subjects=, another splitter, or a list of your own (train, test) pairs."
        ) from error
    if not 0 < len(splits) <= MAX_FOLDS:
        raise refusal(f"it must make between 1 and {MAX_FOLDS:,} folds.")
    units = np.arange(n_rows) if subjects is None else subjects
    for train, test in splits:
        both = np.concatenate([train, test])
        if not (len(train) and len(test)) or both.min() < 0 or both.max() >= n_rows:
            raise refusal(f"each fold needs training and test rows among the {n_rows:,} in use.")
        if len(np.unique(train)) < len(train):
            raise refusal("it repeats rows within a training set.")
        if np.isin(units[test], units[train]).any():
            what = "a row" if subjects is None else "rows of one subject"
            raise refusal(f"it puts {what} in both training and test. Use cv='auto' or GroupKFold.")
    return splits


def _positions(rows: Any, n_rows: int) -> np.ndarray:
    """Row positions, from those or from a mask."""
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise TypeError("Rows must be given by position.")
    return rows.astype(np.intp)
