"""Which coalitions a result stores, and what playing a game yields."""

from dataclasses import dataclass, replace
from functools import cache, partial
from math import comb

import numpy as np

from fvax.kernels.linalg import squares
from fvax.kernels.shapley.precedence import Precedence

MAX_STORED, MAX_STORED_IN_ALL = 2**23, 2**25  # numbers, of one fit and of all
_BATCH = 2**13  # coalitions


@dataclass(frozen=True)
class Coalitions:
    """All sets of groups by bit mask if `whole`; else the empty, single, all-but-one and full."""

    n_groups: int
    whole: bool

    @classmethod
    def stored(cls, n_groups: int, n_directions: int, exact: bool, n_fits: int = 1) -> "Coalitions":
        """A result has a fit for each encoder and level."""
        small = 2**n_groups * n_directions <= min(MAX_STORED, MAX_STORED_IN_ALL // n_fits)
        # With three groups or fewer, the margins are all the sets.
        return cls(n_groups, n_groups <= 3 or (exact and small))

    def __len__(self) -> int:
        return 2**self.n_groups if self.whole else 2 * self.n_groups + 2

    @property
    def member(self) -> np.ndarray:
        """(coalition, group) booleans."""
        if self.whole:
            return members(np.arange(len(self)), self.n_groups).view(bool)
        single = np.eye(self.n_groups + 1, self.n_groups, -1, dtype=bool)
        return np.vstack([single, ~np.roll(single, -1, axis=0)])

    @property
    def single(self) -> np.ndarray:
        """(group,) the position of each group alone."""
        groups = np.arange(self.n_groups)
        return 1 << groups if self.whole else groups + 1

    @property
    def all_but(self) -> np.ndarray:
        """(group,) the position of all groups but each."""
        return len(self) - 1 - self.single if self.whole else self.single + self.n_groups


def members(masks: np.ndarray, n_groups: int) -> np.ndarray:
    """(coalition, group) zeros and ones, from bit masks."""
    octets = masks.astype("<u4").view(np.uint8)
    return np.unpackbits(octets, bitorder="little").reshape(-1, 32)[:, :n_groups]


@dataclass(frozen=True)
class Gains:
    """What some coalitions of one game gain: each over the empty set, or over its parent."""

    positions: np.ndarray  # (coalition,) among the stored ones; for steps, masks by depth
    ranks: np.ndarray  # (coalition,)
    directions: np.ndarray | slice
    # (coalition, direction) gains; or (coalition, row, rank) factors of them, with `targets`.
    values: np.ndarray
    targets: np.ndarray | None = None
    fit: int = 0  # the game's `number`


def by_direction(values: np.ndarray, targets: np.ndarray | None) -> np.ndarray:
    """(coalition, direction) gains, from either form that `Gains` holds them in."""
    if targets is None:
        return values
    count, rows, rank = values.shape
    flat = values.reshape(count * rows, rank) @ targets
    return squares(flat.reshape(count, rows, flat.shape[1]))


@dataclass(frozen=True)
class Played:
    """Sums over part of a game, or over several games. Values are gains over the covariates."""

    share: np.ndarray  # (direction, group)
    share_adj: np.ndarray  # the same, of R² adjusted by the formula for independent rows
    gains: tuple[Gains, ...] = ()
    # If `gains` are steps of a whole tree: the order in which its groups enter.
    order: np.ndarray | None = None

    def __add__(self, other: "Played") -> "Played":
        shares = self.share + other.share, self.share_adj + other.share_adj
        order = other.order if self.order is None else self.order
        return Played(*shares, self.gains + other.gains, order)

    def select(self, directions: slice) -> "Played":
        """Some of the directions of games that were played for all."""
        gains = tuple(
            replace(own, values=own.values[:, directions])
            if own.targets is None
            else replace(own, targets=own.targets[:, directions])
            for own in self.gains
        )
        return Played(self.share[directions], self.share_adj[directions], gains, self.order)

    def of_fit(self, number: int) -> "Played":
        """The coalitions of one of the fits whose games were summed."""
        return replace(self, gains=tuple(own for own in self.gains if own.fit == number))

    def values(self, stored: Coalitions) -> np.ndarray:
        """(direction, coalition) gains."""
        table = np.zeros((len(stored), len(self.share)))
        for own in self.gains:
            rows = own.positions if isinstance(own.directions, slice) else own.positions[:, None]
            table[rows, own.directions] += by_direction(own.values, own.targets)
        return self._accumulated(table).T

    def ranks(self, stored: Coalitions) -> np.ndarray:
        """(coalition,) the rank that each adds to the covariates, for a single game."""
        table = np.zeros(len(stored), np.int64)
        for own in self.gains:
            table[own.positions] += own.ranks
        return self._accumulated(table)

    def _accumulated(self, steps: np.ndarray) -> np.ndarray:
        """Add to each coalition its parent, which lacks the last of its groups to enter."""
        if self.order is None:
            return steps
        position = np.zeros(len(steps), np.intp)
        for depth in range(len(self.order)):
            steps[2**depth : 2 ** (depth + 1)] += steps[: 2**depth]
        for group, depth in enumerate(np.argsort(self.order)):
            position[2**group : 2 ** (group + 1)] = position[: 2**group] | 1 << depth
        return steps if (np.diff(self.order) > 0).all() else steps[position]


def shapley_values(values: np.ndarray, stored: Coalitions, order: Precedence | None) -> np.ndarray:
    """(..., group) shares, from a whole table of (..., coalition) values."""
    shares = np.zeros((*values.shape[:-1], stored.n_groups))
    for start in range(0, len(stored), _BATCH):
        masks = np.arange(start, min(start + _BATCH, len(stored)))
        inside, outside = shapley_weights(stored.n_groups)[np.bitwise_count(masks)].T[..., None]
        member = members(masks, stored.n_groups)
        weights = np.asarray(np.where(member, inside, outside))
        if order:
            free, bound = order.tilts(member)
            bound *= weights[:, order.bound]
            weights *= free[:, None]
            weights[:, order.bound] = bound
        shares += values[..., start : start + _BATCH] @ weights
    return shares


def nonnegative_shares(
    values: np.ndarray, stored: Coalitions, order: Precedence | None
) -> np.ndarray:
    """Shares of in-sample R², which only rounding takes below zero."""
    return np.maximum(shapley_values(values, stored, order), 0)


@cache
def shapley_weights(n_players: int) -> np.ndarray:
    """(size, 2) what a coalition's value counts toward the share of a member, and an outsider."""
    chance = [1 / (n_players * comb(n_players - 1, size)) for size in range(n_players)]
    return np.array([[0, *chance], [-each for each in chance] + [0]], float).T


def alone(
    values: np.ndarray, stored: Coalitions, order: Precedence | None, least: float = 0
) -> np.ndarray:
    """Each group's gain when it enters as early as it may. An order needs a whole table."""
    before = order.first @ stored.single if order else np.zeros(1, int)
    return np.maximum(values[..., before + stored.single] - values[..., before], least)


def unique(
    values: np.ndarray, stored: Coalitions, order: Precedence | None, least: float = 0
) -> np.ndarray:
    """The same, when it enters as late as it may."""
    before = order.last @ stored.single if order else stored.all_but
    joined = before + stored.single if order else [-1]
    return np.maximum(values[..., joined] - values[..., before], least)


# In sample, only rounding makes a gain negative. An adjusted one may truly be.
alone_adjusted, unique_adjusted = partial(alone, least=-np.inf), partial(unique, least=-np.inf)
