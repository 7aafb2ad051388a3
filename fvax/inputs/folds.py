"""Turn `cv`, `n_folds` and `subjects` into a resampling plan, or say why they cannot serve."""

from typing import Any, get_args

import numpy as np

from fvax.graph.planning import Resampling
from fvax.inputs.options import Folds, Options, check_choice
from fvax.kernels.inference.resampling import Plan, make_plan, subject_positions, with_splits

Splits = list[tuple[np.ndarray, np.ndarray]]

MAX_FOLDS = 1000


def plan_resampling(n_rows: int, subjects: np.ndarray | None, options: Options) -> Resampling:
    cv, splits = options.cv, None
    if hasattr(cv, "split") and not isinstance(cv, str):
        splits = _splits(cv, n_rows, subjects)
    elif isinstance(cv, int):
        raise ValueError(f"cv says how to cut the folds, not how many. Pass n_folds={cv}.")
    else:
        check_choice("cv, unless it is a scikit-learn splitter,", cv, get_args(Folds))
    if options.n_folds > MAX_FOLDS and n_rows > MAX_FOLDS:
        raise ValueError(f"n_folds is {options.n_folds:,}, and the limit is {MAX_FOLDS:,}.")

    def plan(unit: str, positions: np.ndarray | None = None) -> Plan:
        n_folds = min(options.n_folds, n_rows)
        made = make_plan(unit, n_rows, n_folds, options.seed, options.n_bootstrap > 0, positions)
        return made if splits is None else with_splits(made, splits)

    if subjects is not None:
        if splits is None and (count := subjects.max() + 1) < options.n_folds:
            raise ValueError(
                f"There are {count} subjects for {options.n_folds} folds, and each fold needs a "
                "subject of its own. Lower n_folds, or check the labels in subjects."
            )
        positions = subject_positions(subjects, options.seed, shuffle=cv != "blocked")
        return Resampling(plan("subject", positions))
    if splits is not None:
        contiguous = all(1 < len(test) == np.ptp(test) + 1 for _, test in splits)
        return Resampling(plan("block" if contiguous else "row"))
    if cv == "auto":
        return Resampling(plan("row"), if_dependent=plan("block"))
    return Resampling(plan("row" if cv == "shuffled" else "block"))


def _splits(cv: Any, n_rows: int, subjects: np.ndarray | None) -> Splits:
    def refusal(reason: str) -> ValueError:
        return ValueError(f"cv={type(cv).__name__} cannot serve: {reason}")

    # A splitter that ignores groups warns when it is given them.
    grouped = "Group" in type(cv).__name__ or not type(cv).__module__.startswith("sklearn.")
    splits: Splits = []
    try:
        for train, test in cv.split(np.empty((n_rows, 0)), None, subjects if grouped else None):
            splits.append((np.asarray(train), np.asarray(test)))
            if len(splits) > MAX_FOLDS:
                break
    except (TypeError, ValueError) as error:
        raise refusal(
            f"{error} It is given the rows, with subjects= as its groups, but no class labels. "
            "Pass subjects=, another splitter, or PredefinedSplit with folds of your own."
        ) from error
    if not 0 < len(splits) <= MAX_FOLDS:
        raise refusal(f"it must make between 1 and {MAX_FOLDS:,} folds.")
    units = np.arange(n_rows) if subjects is None else subjects
    for train, test in splits:
        if not (len(train) and len(test)) or max(train.max(), test.max()) >= n_rows:
            raise refusal(f"each fold needs training and test rows among the {n_rows:,} in use.")
        if len(np.unique(train)) < len(train):
            raise refusal("it repeats rows within a training set.")
        if np.isin(units[test], units[train]).any():
            what = "a row" if subjects is None else "rows of one subject"
            raise refusal(f"it puts {what} in both training and test. Use cv='auto' or GroupKFold.")
    return splits
