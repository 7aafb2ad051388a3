"""Count the values of number columns, in bounded memory, to tell labels from measurements."""

from dataclasses import dataclass

import numpy as np

MAX_LEVELS = 50
FEW_CODES = 10

Counts = tuple[np.ndarray, np.ndarray]  # ascending values, and how often each occurs


@dataclass(frozen=True)
class Census:
    """What a run of rows holds. It does not depend on how they were chunked."""

    counts: list[Counts | None]  # by column; None past MAX_LEVELS values
    n_gaps: np.ndarray  # (column,) NaNs
    sample: np.ndarray  # (row, column) the rows that were asked for
    gaps: tuple[np.ndarray, ...]  # by chunk, if asked for: (row, byte) packed bits of the NaNs


def take_census(
    block: np.ndarray, columns: list[int], sampled: np.ndarray, locate_gaps: bool
) -> Census:
    """The census of these `columns` of a (row, column) block."""
    block = block[:, columns]
    gaps = np.isnan(block)
    counts = [_count(column) for column in block.T]
    return Census(counts, gaps.sum(0), block[sampled], (np.packbits(gaps, axis=1),) * locate_gaps)


def merge_censuses(*parts: Census) -> Census:
    """The census of consecutive runs of rows."""
    return Census(
        [_merged(own) for own in zip(*(part.counts for part in parts), strict=True)],
        np.sum([part.n_gaps for part in parts], axis=0),
        np.concatenate([part.sample for part in parts]),
        tuple(own for part in parts for own in part.gaps),
    )


def are_labels(counts: Counts | None) -> bool:
    """Whether numbers are labels: two values, a few whole ones, or ones that mostly recur."""
    if counts is None:
        return False
    values, times = counts
    few_codes = len(values) <= FEW_CODES and not (values % 1).any()
    return len(values) <= 2 or few_codes or bool((times > 1).mean() > 0.5)


def _count(column: np.ndarray) -> Counts | None:
    # The leading rows nearly always give a measurement away, without sorting the rest.
    for rows in (column[: 4 * MAX_LEVELS], column):
        values, times = np.unique(rows[~np.isnan(rows)], return_counts=True)
        if len(values) > MAX_LEVELS:
            return None
    return values, times


def _merged(parts: tuple[Counts | None, ...]) -> Counts | None:
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    values, times = map(np.concatenate, zip(*known, strict=True))
    values, index = np.unique(values, return_inverse=True)
    return (values, np.bincount(index, times)) if len(values) <= MAX_LEVELS else None
