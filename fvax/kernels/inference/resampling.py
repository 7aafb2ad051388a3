"""Cut the rows into shards, so that every fold, inner fold and replicate is a union of shards.

Units (rows, subjects, or rows in their own order for blocks) take positions on a line, and
every set is a stretch of that line. So no set depends on the chunks or on the other sets asked.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

_PARTS = 10  # of the jackknife
_INNER = 5
_RANDOM_BLOCKS = 100  # that serve all the replicates
_TIME_BLOCKS = 20  # contiguous; one of them is also the gap beside a test block
# Each half gets three stretches of a series, so that it meets a label that the rows are sorted by.
_CYCLE = 7  # time blocks
_LEAST_TRAINING = 0.25  # of a given fold's training rows, for it to serve the judging half
# One cut into folds is steady from about this many rows. Its spread goes as 1 / n below that.
_STEADY_ROWS, _MOST_REPEATS = 520, 32
_PAGE = 2**16  # past this many rows, positions are drawn a page at a time


class Stream(IntEnum):
    UNITS = 0
    CUTS = 1
    ORDERINGS = 2
    SHUFFLES = 3
    REPEATS = 4


def generator(seed: int, stream: Stream, *item: int) -> np.random.Generator:
    """One generator for each item, so that chunks and schedulers cannot change a result."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), *item)))


@dataclass(frozen=True)
class Plan:
    """The resampling of one analysis. Sets are booleans over shards, on the last axis."""

    unit: str  # "row", "subject" or "block"
    n_units: int
    n_rows: int
    length: int  # of the line of positions
    seed: int
    edges: np.ndarray  # positions at which shards start
    test: np.ndarray  # (fold, shard)
    train: np.ndarray
    inner_test: np.ndarray  # (inner fold, shard), before they are cut down to a training set
    inner_train: np.ndarray
    parts: np.ndarray  # (part, shard)
    block: np.ndarray  # (shard,) the block that replicates move as one
    row_shards: np.ndarray | None = None  # where a row's position alone does not decide
    n_repeats: int = 1  # of the folds. With more than one, each unit is a shard.
    subjects: np.ndarray | None = None  # the position of each row's subject

    @property
    def n_shards(self) -> int:
        return len(self.block)

    def shards(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The shard of each of these rows."""
        if self.row_shards is not None:
            return self.row_shards[start:stop]
        return self.edges.searchsorted(self._positions(start, stop), "right") - 1

    def cells(self, most: int, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The same for the cells that tests compare: the units, or at most so many sets of them."""
        return self._positions(start, stop) * min(most, self.n_units) // self.length

    def _positions(self, start: int, stop: int | None) -> np.ndarray:
        stop = self.n_rows if stop is None else stop
        if self.subjects is not None:
            return self.subjects[start:stop].astype(np.int64)
        if self.unit == "block":
            return np.arange(start, stop)
        if self.n_rows <= _PAGE:
            return generator(self.seed, Stream.UNITS).permutation(self.n_rows)[start:stop]
        pages = range(start // _PAGE, -(-stop // _PAGE))
        drawn = [
            generator(self.seed, Stream.UNITS, p).integers(self.n_rows, size=_PAGE) for p in pages
        ]
        return np.concatenate(drawn)[start % _PAGE :][: stop - start]

    def with_folds(self, count: int) -> "Plan":
        """With as many folds as the result has. If its own are fewer, they come again in turn."""
        at = np.arange(count) % len(self.test)
        return replace(self, test=self.test[at], train=self.train[at])

    def repeats(self) -> list["Plan"]:
        """The plan itself, then one for each further repeat, with the units dealt anew."""
        plans = [self]
        for repeat in range(1, self.n_repeats):
            at = generator(self.seed, Stream.REPEATS, repeat).permutation(self.n_shards)
            outer = replace(self, test=self.test[:, at], train=self.train[:, at])
            inner_test, inner_train = self.inner_test[:, at], self.inner_train[:, at]
            plans.append(replace(outer, inner_test=inner_test, inner_train=inner_train))
        return plans

    def inner_folds(self, fold: int, adjacent_only: bool) -> list[tuple[np.ndarray, np.ndarray]]:
        """(train, test) pairs in a fold's training set; or only the two beside the fold."""
        trains, tests = self.inner_train & self.train[fold], self.inner_test & self.train[fold]
        usable = np.flatnonzero(trains.any(1) & tests.any(1))
        own = np.flatnonzero((self.inner_test & self.test[fold]).any(1))
        if adjacent_only and len(own) == 1:
            usable = usable[((usable - own) % _INNER == 1) | ((own - usable) % _INNER == 1)]
        if not len(usable):  # a short training set, such as the first of a forward split: halve it
            count = self.train[fold].cumsum()
            early = self.train[fold] & (count <= count[-1] // 2)
            late = self.train[fold] & ~early
            return [(early, late), (late, early)] if early.any() else []
        return [(trains[inner], tests[inner]) for inner in usable]

    def replicates(self, indices: range) -> np.ndarray:
        """(replicate, shard) what each keeps: all but one part of a random cut of the blocks."""
        cuts, parts = np.divmod(indices, len(self.parts))
        dealt = [
            generator(self.seed, Stream.CUTS, cut).permutation(self.block.max() + 1)[self.block]
            for cut in range(cuts[0], cuts[-1] + 1)
        ]
        return np.array(dealt)[cuts - cuts[0]] % len(self.parts) != parts[:, None]


def make_plan(
    unit: str,
    n_rows: int,
    n_folds: int,
    seed: int,
    replicates: bool = False,
    subjects: np.ndarray | None = None,
    repeated: bool = False,
) -> Plan:
    """Folds of `unit`, in finer shards if `replicates` are wanted.

    `subjects` gives each row the position of its subject. If folds may be `repeated`, few rows
    get so many repeats that the seed hardly matters.
    """
    length = n_rows if subjects is None else int(subjects.max()) + 1
    gap = 1 if unit == "block" else 0

    def stretches(count: int, margin: int = 0) -> np.ndarray:
        """(count, 2) starts and stops, widened by `margin` time blocks on each side."""
        ends = np.arange(count)[:, None] + [0, 1]
        steps = ends * _TIME_BLOCKS + np.array([-margin, margin]) * count
        return np.clip(steps * length // (count * _TIME_BLOCKS), 0, length)

    n_blocks = min(_TIME_BLOCKS if gap else _RANDOM_BLOCKS if replicates else _PARTS, length)
    sets = [stretches(n_folds), stretches(n_folds, gap), stretches(_INNER), stretches(_INNER, gap)]
    sets += [stretches(min(_PARTS, length)), stretches(n_blocks)]
    n_repeats = int(np.clip((_STEADY_ROWS / n_rows) ** 2, 1, _MOST_REPEATS))
    if not repeated or gap or length <= n_folds:
        n_repeats = 1
    edges = np.unique(np.concatenate(sets))[:-1] if n_repeats == 1 else np.arange(length)
    test, near, inner, inner_near, parts, blocks = (
        (ends[:, :1] <= edges) & (edges < ends[:, 1:]) for ends in sets
    )
    positions = None if subjects is None else subjects.astype(np.min_scalar_type(length))
    n_units = n_blocks if gap else length
    masks = test, ~near, inner, ~inner_near, parts, blocks.argmax(0)
    return Plan(unit, n_units, n_rows, length, seed, edges, *masks, None, n_repeats, positions)


@dataclass(frozen=True)
class Halves:
    """The units that choose directions, and those that judge them."""

    choosing: np.ndarray  # (shard,) of the whole plan
    judging: np.ndarray  # (row,)
    plan: Plan  # of the judging rows. The others stand anywhere in it, and must get no weight.

    @classmethod
    def of(cls, whole: Plan, replicates: bool, repeated: bool) -> "Halves":
        """Units are dealt part by part, and a series in stretches with gaps between them."""
        choosing = np.logical_or.reduce(whole.parts[1::2])
        shards, positions = whole.shards(), whole._positions(0, None)
        if whole.unit == "block":
            choosing = whole.block * _TIME_BLOCKS // whole.n_units % _CYCLE < _CYCLE // 2
        near = choosing[shards]
        if whole.unit == "block":
            gap = whole.n_rows // (2 * _TIME_BLOCKS)
            near = near | np.roll(near, gap) | np.pad(near[gap:], (0, gap))
        rows = ~near
        taken = np.zeros(whole.length, bool)
        taken[positions[rows]] = True
        positions = np.maximum(taken.cumsum() - 1, 0)[positions]
        n_folds, count = len(whole.test), min(len(whole.test), int(taken.sum()))
        plan = make_plan(
            whole.unit, whole.n_rows, count, whole.seed, replicates, positions, repeated
        )
        if whole.row_shards is not None:  # the user's own folds, as far as this half has them
            splits = [
                (np.flatnonzero(train & rows), np.flatnonzero(test & rows))
                for train, test in zip(whole.train[:, shards], whole.test[:, shards], strict=True)
                if (test & rows).any() and rows[train].mean() > _LEAST_TRAINING
            ]
            if splits:
                plan = with_splits(plan, splits)
        return cls(choosing, rows, plan.with_folds(n_folds))


def subject_positions(codes: np.ndarray, seed: int, shuffle: bool) -> np.ndarray:
    """Each row's position, from dense subject codes: at random, or by first appearance."""
    # Ranking by first appearance makes the folds independent of how subjects are named.
    positions = np.argsort(np.argsort(np.unique(codes, return_index=True)[1]))
    if shuffle:
        positions = generator(seed, Stream.UNITS).permutation(len(positions))[positions]
    return positions[codes]


def with_splits(plan: Plan, splits: Sequence[tuple[np.ndarray, np.ndarray]]) -> Plan:
    """The plan with these (train, test) row indices as its folds."""
    roles = np.zeros((len(splits), plan.n_rows), np.int8)
    base = shards = plan.shards().astype(np.int64)
    for role, (train, test) in zip(roles, splits, strict=True):
        role[train], role[test] = 1, 2
        _, first, shards = np.unique(3 * shards + role, return_index=True, return_inverse=True)
    old = base[first]
    return replace(
        plan,
        test=roles[:, first] == 2,
        train=roles[:, first] == 1,
        inner_test=plan.inner_test[:, old],
        inner_train=plan.inner_train[:, old],
        parts=plan.parts[:, old],
        block=plan.block[old],
        row_shards=shards.astype(np.min_scalar_type(len(first))),
    )
