"""Find missing, infinite and negative values: at once in memory, inside the blocks when lazy."""

from collections.abc import Sequence
from dataclasses import replace

import dask.array as da
import numpy as np

from fvax.inputs.containers import Table
from fvax.inputs.names import listing


def all_finite(values: np.ndarray) -> bool:
    """One pass and no allocation, since a sum is finite only if its terms are."""
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite(values.sum()) or np.isfinite(values).all())


def unusable(values: np.ndarray, keep_nan: bool = False) -> np.ndarray:
    """Which entries are infinite, or missing unless `keep_nan`."""
    return np.isinf(values) if keep_nan else ~np.isfinite(values)


def check_not_empty(empty: np.ndarray, columns: Sequence[str], role: str) -> None:
    """Refuse the columns marked `empty`, which would take every row with them if dropped."""
    if empty.any():
        names = _named(empty, columns)
        raise ValueError(
            f"{role} has wholly empty columns, missing (NaN) in every row: {listing(names)}. "
            "Drop them with df.dropna(axis='columns', how='all')."
        )


def scattered_gaps(n_rows: int, n_incomplete: int, most_gaps: int) -> str:
    """What to say if most rows of the latent have a gap, and no one column is to blame."""
    if 2 * n_incomplete <= n_rows or 2 * most_gaps > n_incomplete:
        return ""
    return (
        f"The latent's gaps are scattered over many columns, so missing='drop' loses most rows "
        f"({n_incomplete:,} of {n_rows:,}), though no column lacks more than {most_gaps:,}. Impute "
        "the gaps, drop the columns that have any, or analyse a few targets at a time."
    )


def checked(table: Table, role: str, keep_nan: bool = False) -> Table:
    """The table, once its values have passed, or with the check added to its lazy blocks."""
    if not isinstance(table.values, da.Array):
        _check_block(table.values, table.columns, role, keep_nan, table)
        return table
    # As an array, the names are stored once and each block gets only its own. As objects, they are
    # not padded to the longest.
    names = np.resize(np.array(table.columns, dtype=object), table.values.shape[1])
    values = da.blockwise(
        _check_block,
        "ij",
        table.values,
        "ij",
        da.from_array(names, chunks=(table.values.chunks[1],)),
        "j",
        role=role,
        keep_nan=keep_nan,
        meta=np.empty((0, 0), table.values.dtype),
        token=f"check-{role}",
    )
    return replace(table, values=values)


def check_weights(weights: np.ndarray) -> None:
    """Refuse negative weights."""
    if (weights < 0).any():
        raise ValueError(
            f"weights has negative values, down to {np.nanmin(weights):g}. A weight must be zero "
            "or more: give 0 to a row that should not count."
        )


def _check_block(
    block: np.ndarray, columns: Sequence[str], role: str, keep_nan: bool, whole: Table | None = None
) -> np.ndarray:
    """Return `block` itself. Rows can be counted and named only if it is the `whole` table."""
    if role == "weights":
        check_weights(block)
    if all_finite(block) or not (bad := unusable(block, keep_nan)).any():
        return block
    found = block[bad]
    tests = {"missing (NaN)": np.isnan, "infinite": np.isinf}
    kinds = [kind for kind, test in tests.items() if test(found).any()]
    names = _named(np.asarray(bad.any(axis=0)), columns)
    rows, mend = "", "Fill them in, or pass missing='drop' to leave those rows out."
    if whole is not None:
        at = np.flatnonzero(bad.any(axis=1))
        first = at[:1].tolist() if whole.index is None else whole.index[at[:1]].tolist()
        rows = f", in {len(at):,} of {len(block):,} rows (first at row {listing(first)})"
        if block.shape[1] > 1 and np.isnan(block[at]).all():
            rows += ", which are wholly empty"
        if role == "latent":
            mend = scattered_gaps(len(block), len(at), bad.sum(axis=0).max()) or mend
    raise ValueError(
        f"{role} has {' and '.join(kinds)} values in column{'s' * (len(names) > 1)} "
        f"{listing(names)}{rows}. {mend}"
    )


def _named(marked: np.ndarray, columns: Sequence[str]) -> list[str]:
    """The marked columns' names. With several encoders, the names repeat along the columns."""
    return list(
        dict.fromkeys(str(columns[j % len(columns)]) for j in np.flatnonzero(marked).tolist())
    )
