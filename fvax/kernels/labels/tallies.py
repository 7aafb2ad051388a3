"""Sum the targets within each pattern of labels. The sums add across chunks of rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csc_array

from fvax.kernels.directions.projection import Axes, along, keep_axes
from fvax.kernels.labels.patterns import Patterns, distinct_rows
from fvax.kernels.summary.conditioning import Conditioning, Origin
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.rows import Rows, by_encoder
from fvax.kernels.summary.shards import Summary, with_weight

MAX_CELLS = 1_000_000
# Rows are shifted, summed and squared in runs of about this many numbers, to stay in cache.
_RUN = 2**17


@dataclass(frozen=True)
class Tally:
    """One family's weighted sums, with an entry for each pattern in each shard of a plan."""

    name: str
    keys: np.ndarray  # (entry, word), ascending; the last word is the plan's shard
    count: np.ndarray  # (entry,) rows of positive weight
    weight: np.ndarray  # (entry,)
    sums: np.ndarray  # (entry, target)
    # Of the unlabeled rows: (target,) squares, or (encoder, latent, latent) products.
    unlabeled_squares: np.ndarray | float


@dataclass(frozen=True)
class Tallies:
    families: list[Tally]
    total: Moments  # with the intercept as the only column


def tally(
    rows: Rows,
    origin: Origin,
    by_family: Mapping[str, Patterns],
    shard: np.ndarray | None = None,
    loadings: np.ndarray | None = None,
    n_blocks: int = 0,
) -> Tallies:
    """Tally a chunk of rows, by the (row,) `shard` of a plan if given, along any `loadings`.

    With `n_blocks` encoders, unlabeled rows keep all their products, so that `turn` can follow.
    """
    names, patterns = list(by_family), list(by_family.values())
    n, n_families = len(rows), len(patterns)
    weights = np.ones(n) if rows.weights is None else rows.weights
    entries = [_split(own, shard) for own in patterns]
    for name, own in zip(names, entries, strict=True):
        _check_count(own.keys, name)
    ends = np.cumsum([0, *(len(own.keys) for own in entries)])
    index = np.array([own.index for own in entries], np.intp).reshape(-1, n).T + ends[:-1]
    # Only in-sample figures need the unlabeled rows' squares.
    masks = {i: own.unlabeled for i, own in enumerate(patterns) if shard is None}
    masks = {i: mask for i, mask in masks.items() if mask.any()}
    sets = np.array([np.ones(n), *masks.values()]) * weights

    width = rows.targets.shape[1] if loadings is None else len(loadings) * loadings.shape[2]
    sums, y_sum, squares = (
        np.zeros((ends[-1], width)),
        np.zeros(width),
        np.zeros((len(sets), width)),
    )
    blocks: dict[int, np.ndarray | float] = dict.fromkeys(masks if n_blocks else (), 0.0)
    run = min(max(_RUN // width, 2 * int(ends[-1]), 256), n)
    buffer = np.empty((run, rows.targets.shape[1]))
    for start in range(0, n, run):
        at, size = slice(start, start + run), min(run, n - start)
        y = np.subtract(rows.targets[at], origin.shift, out=buffer[:size])
        if loadings is not None:
            y = along(y, loadings)
        spread = np.repeat(weights[at], n_families), index[at].ravel()
        sums += csc_array((*spread, np.arange(size + 1) * n_families), (ends[-1], size)) @ y
        y_sum += weights[at] @ y
        for i in blocks:
            if (mask := masks[i][at]).any():
                stack = by_encoder(y[mask] * np.sqrt(weights[at][mask, None]), n_blocks)
                blocks[i] = blocks[i] + stack.mT @ stack
        squares += sets[:, at] @ np.square(y, out=y)

    unlabeled = blocks or dict(zip(masks, squares[1:], strict=True))
    families = []
    for i, own in enumerate(entries):
        count, weight = np.bincount(own.index, weights > 0), np.bincount(own.index, weights)
        own_sums = sums[ends[i] : ends[i + 1]]
        whole = Tally(names[i], own.keys, count, weight, own_sums, unlabeled.get(i, 0.0))
        families.append(whole if count.all() else _gathered(whole, count > 0))
    counted = Moments.of(np.sqrt(weights)[:, None], np.empty((n, 0)))
    return Tallies(families, replace(counted, xy=y_sum[None], yy=squares[0]))


def merge_tallies(first: Tallies, second: Tallies) -> Tallies:
    """The tallies of two chunks of rows together."""
    merged = []
    for a, b in zip(first.families, second.families, strict=True):
        joint = distinct_rows(np.concatenate([a.keys, b.keys]))
        _check_count(joint.keys, a.name)
        added = []
        for left, right in ((a.count, b.count), (a.weight, b.weight), (a.sums, b.sums)):
            added.append(both := np.zeros((len(joint.keys), *left.shape[1:])))
            both[joint.index[: len(left)]] = left
            both[joint.index[len(left) :]] += right
        count, weight, sums = added
        squares = a.unlabeled_squares + b.unlabeled_squares
        merged.append(Tally(a.name, joint.keys, count, weight, sums, squares))
    return Tallies(merged, first.total + second.total)


def turn(tallies: Tallies, loadings: np.ndarray) -> list[Tally]:
    """Tallies of the latent axes, along (encoder, latent, direction) loadings."""
    turned = []
    for own in tallies.families:
        squares = own.unlabeled_squares
        if isinstance(squares, np.ndarray):
            squares = np.einsum("eld,eld->ed", squares @ loadings, loadings).ravel()
        turned.append(replace(own, sums=along(own.sums, loadings), unlabeled_squares=squares))
    return turned


def summary_of_axes(tallies: Tallies, origin: Origin) -> Summary:
    """The summary of the targets alone, which the tally has already made."""
    total = tallies.total
    conditioning = Conditioning.own(total.xx[0], Origin(np.zeros(1), 0.0))
    summary = with_weight(Summary(total, total.map(lambda s: np.asarray(s)[None]), conditioning))
    return keep_axes(summary, Axes.of(summary, origin, 1, standardize=False))


def rescale(families: list[Tally], axes: Axes) -> list[Tally]:
    """Tallies of the latent axes, each at its scale."""
    scale = axes.scale.ravel()
    return [
        replace(own, sums=own.sums * scale, unlabeled_squares=own.unlabeled_squares * scale**2)
        for own in families
    ]


def pattern_of(keys: np.ndarray) -> np.ndarray:
    """(entry,) the number of each entry's pattern."""
    return np.append(0, (keys[1:, :-1] != keys[:-1, :-1]).any(1).cumsum())


def _check_count(keys: np.ndarray, name: str) -> None:
    if len(keys) > MAX_CELLS and pattern_of(keys)[-1] >= MAX_CELLS:
        raise ValueError(
            f"Group {name!r} has more than {MAX_CELLS:,} distinct patterns of labels, which is "
            "the limit. Split it into smaller groups, or use fewer bins."
        )


def _split(patterns: Patterns, shard: np.ndarray | None) -> Patterns:
    """The patterns, each split by the plan's shards."""
    if shard is None:
        return Patterns(np.pad(patterns.keys, [(0, 0), (0, 1)]), patterns.index)
    pairs = distinct_rows(np.stack([patterns.index, shard.astype(np.intp)], axis=1))
    keys = np.hstack([patterns.keys[pairs.keys[:, 0]], pairs.keys[:, 1:]])
    return Patterns(keys, pairs.index)


def _gathered(own: Tally, kept: np.ndarray) -> Tally:
    parts = own.keys, own.count, own.weight, own.sums
    keys, count, weight, sums = (part[kept] for part in parts)
    return Tally(own.name, keys, count, weight, sums, own.unlabeled_squares)
