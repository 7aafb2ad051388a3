"""Delayed copies of features, for responses that lag behind them."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from fvax.exceptions import warn_at_caller
from fvax.inputs.frames import as_frame
from fvax.inputs.limits import check_size
from fvax.inputs.names import quoted
from fvax.inputs.onehot import one_hot
from fvax.inputs.read import read_series


def delay_features(
    raw: Any, delays: int | Iterable[int], runs: Any = None, groups: Any = None
) -> tuple[Any, dict[str, str]]:
    """Copy each feature at several delays, without carrying a row from one run into another.

    Parameters
    ----------
    raw
        The features, in any form that `fvax.decompose` takes, with the rows of each run evenly
        spaced and in order of time. Labels are one-hot encoded first.
    delays
        Distinct whole numbers of rows. At delay 2, a row holds the features of two rows earlier in
        its run, or 0 where there is none; so centre any feature whose 0 is far from its values.
        A negative delay looks ahead.
    runs
        A label for each row, or a table of several, such as the subject and the run. Rows that
        agree on all of them are one run. By default all rows are.
    groups
        As in `fvax.decompose`. Each copy joins its feature's group, and a feature that `groups`
        leaves out makes a group of its own copies.

    Returns
    -------
    frame
        A column such as `pitch_delay2` for each feature and delay. Lazy if `raw` is.
    feat_to_group : dict
        The group of each column.

    Examples
    --------
    >>> import fvax
    >>> frame, groups = fvax.delay_features({"pitch": [1, 2, 3, 4]}, [0, 1], runs=list("aabb"))
    >>> frame["pitch_delay1"].tolist(), groups
    ([0.0, 1.0, 0.0, 3.0], {'pitch_delay0': 'pitch', 'pitch_delay1': 'pitch'})
    """
    steps = _read_delays(delays)
    loaded, run_of, names, group_of = read_series(raw, runs, groups)
    table = loaded.tables["features"]
    bank = one_hot(table)
    check_size(len(bank.columns) * len(steps), len(run_of))
    if (farthest := max(map(abs, steps))) >= (longest := np.bincount(run_of).max()):
        raise ValueError(
            f"A delay of {farthest:,} rows leaves nothing of the longest run, which has "
            f"{longest:,}. Count delays in rows, and give all rows of a run one label."
        )
    for warning in loaded.warnings:
        warn_at_caller(warning)

    # Row -1 is the padding.
    padded = np.concatenate([bank.values, np.zeros((1, len(bank.columns)), bank.values.dtype)])
    values = np.concatenate([padded[_earlier(run_of, step)] for step in steps], axis=1)
    columns = tuple(f"{name}_delay{step}" for step in steps for name in bank.columns)
    member = np.tile(group_of[bank.origin], len(steps))
    # A mapping's order sets the order of the groups in a result.
    mapping = {columns[j]: names[member[j]] for j in np.argsort(member, kind="stable")}
    return as_frame(values, columns, [], [], table.index, like=raw), mapping


def _read_delays(delays: Any) -> list[int]:
    steps = list(delays) if isinstance(delays, Iterable) else [delays]
    whole = all(isinstance(step, Integral) and not isinstance(step, bool) for step in steps)
    if not (steps and whole and len(set(steps)) == len(steps)):
        raise ValueError(
            "delays must be distinct whole numbers of rows, such as [1, 2, 3, 4], not "
            f"{quoted(delays)}."
        )
    return list(map(int, steps))


def _earlier(run_of: np.ndarray, step: int) -> np.ndarray:
    """For each row, the one `step` places before it in its run; -1 if there is none."""
    order, found = np.argsort(run_of, kind="stable"), np.full(len(run_of), -1)
    first, second = order[: len(order) - abs(step)], order[abs(step) :]
    source, target = (first, second) if step > 0 else (second, first)
    found[target] = np.where(run_of[source] == run_of[target], source, -1)
    return found
