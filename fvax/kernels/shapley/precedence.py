"""A partial order on the groups. Shares then average over only the orderings that respect it.

All rests on one number: the chance that a random ordering of a set of groups is admissible. It is
a product over the set's unrelated parts, and a sum over the groups that could end a related one.
"""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp

_MOST_SETS = 200_000

Groups = tuple[int, ...]


class Precedence:
    """`after[g, h]` says that group g enters only after group h. It is transitive."""

    def __init__(self, after: np.ndarray) -> None:
        self.after, self._related = after, after | after.T
        self.bound = np.flatnonzero(self._related.any(0))  # the groups that the order concerns
        self._known: dict[Groups, float] = {}

    @classmethod
    def of(cls, after: np.ndarray) -> "Precedence | None":
        """None stands for the plain game."""
        return cls(after) if after.any() else None

    @property
    def first(self) -> np.ndarray:
        """(group, member) the set that each joins when it enters as early as it may."""
        return self.after

    @property
    def last(self) -> np.ndarray:
        """The same, when it enters as late as it may."""
        return ~self.after.T & ~np.eye(len(self.after), dtype=bool)

    def chances_of_leading(self) -> np.ndarray:
        """(group,) the share of admissible orderings that begin with each."""
        free, bound = self.tilts(np.zeros((1, len(self.after)), bool))
        tilts = np.repeat(free, len(self.after))
        tilts[self.bound] = bound[0]
        return tilts / len(tilts)

    def tilts(self, member: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the plain Shapley weights of (coalition, group) sets are multiplied by.

        Gives (coalition,) factors for the free groups, and (coalition, bound group) ones.
        """
        inside, kind = member[:, self.bound].astype(bool), self._kinds
        needs = inside.astype(np.float32) @ self._among.astype(np.float32)
        admissible = np.flatnonzero(~((needs > 0) & ~inside).any(1))
        # Groups of one kind are exchangeable, so only how many of each a set holds matters.
        strides = np.cumprod([1, *np.bincount(kind)[:-1] + 1])
        keys = inside[admissible] @ strides[kind]
        _, example, which = np.unique(keys, return_index=True, return_inverse=True)
        tilts = np.zeros((len(member), 1 + 2 * (kind.max() + 1)))
        if len(example):
            tilts[admissible] = np.array([self._tilt(own) for own in inside[admissible[example]]])[
                which
            ]
        return tilts[:, 0], np.where(inside, tilts[:, 1 + 2 * kind], tilts[:, 2 + 2 * kind])

    def arrange(self, orderings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Uniformly random (ordering, position) permutations -> uniformly random admissible ones.

        Unrelated parts keep their positions, and so most of a Latin square's balance.
        """
        groups, arranged = tuple(np.sort(orderings[0]).tolist()), orderings.copy()
        parts = self._parts(groups)
        if parts != [groups]:
            for part in parts:
                at = np.isin(orderings, part)
                arranged[at] = self.arrange(orderings[at].reshape(-1, len(part)), rng).ravel()
            return arranged
        ends, chances, closing = self._ends(groups)
        chosen = rng.choice(ends, len(orderings), p=np.exp(chances - logsumexp(chances)))
        for end in np.unique(chosen):
            own = orderings[chosen == end]
            rest = self.arrange(own[own != end].reshape(len(own), -1), rng)
            arranged[chosen == end] = np.insert(rest, rest.shape[1] * closing, end, axis=1)
        return arranged

    @cached_property
    def _among(self) -> np.ndarray:
        return self.after[np.ix_(self.bound, self.bound)]

    @cached_property
    def _kinds(self) -> np.ndarray:
        """(bound group,) equal for those with the same groups before them, and after them."""
        relations = np.hstack([self._among, self._among.T])
        return np.unique(relations, axis=0, return_inverse=True)[1].ravel()

    def _tilt(self, inside: np.ndarray) -> np.ndarray:
        """For one admissible set: a free group's factor, then each kind's inside and outside."""
        sides = [tuple(self.bound[own].tolist()) for own in (inside, ~inside)]
        chances = [self._chance(own) for own in sides]
        free = sum(chances) - self._chance(tuple(self.bound.tolist()))
        tilts = np.zeros((self._kinds.max() + 1, 2))
        # A member must be able to come last, and an outsider to come next.
        blocked = self._among[inside].any(0), self._among[:, ~inside].any(1)
        for side, own in enumerate((inside, ~inside)):
            able = np.flatnonzero(own & ~blocked[side])
            for kind, at in dict(zip(self._kinds[able], able, strict=True)).items():
                rest = self._chance(tuple(g for g in sides[side] if g != self.bound[at]))
                tilts[kind, side] = np.exp(free - chances[side] + rest)
        return np.append(np.exp(free), tilts)

    def _chance(self, groups: Groups) -> float:
        """The logarithm of the share of these groups' orderings that are admissible."""
        if groups not in self._known:
            if len(self._known) > _MOST_SETS:
                raise ValueError(
                    f"The order among {len(self.bound):,} groups is too tangled to average over. "
                    "Merge groups, state a simpler order with after=, or pass after={} for none."
                )
            parts = self._parts(groups)
            if parts == [groups]:
                self._known[groups] = np.logaddexp.reduce(
                    self._ends(groups)[1] - np.log(len(groups))
                )
            else:
                self._known[groups] = sum(map(self._chance, parts))
        return self._known[groups]

    def _ends(self, groups: Groups) -> tuple[list[int], np.ndarray, bool]:
        """The groups that could come last or, if those are more, first.

        Also the `_chance` of the others without each, and whether it is last that they come.
        """
        among = self.after[np.ix_(groups, groups)]
        last, first = ~among.any(0), ~among.any(1)
        closing = bool(last.sum() <= first.sum())
        ends = np.array(groups)[last if closing else first].tolist()
        chances = [self._chance(tuple(g for g in groups if g != end)) for end in ends]
        return ends, np.array(chances), closing

    def _parts(self, groups: Groups) -> list[Groups]:
        """The connected sets among these groups, less those of a single one."""
        related, parts = self._related[np.ix_(groups, groups)], []
        left = related.any(0)
        while left.any():
            part = related[left.argmax()]
            while (grown := part | related[part].any(0)).sum() > part.sum():
                part = grown
            parts.append(tuple(np.array(groups)[part].tolist()))
            left &= ~part
        return parts


def closure(after: np.ndarray) -> np.ndarray:
    """A (group, earlier group) relation, with all that it implies."""
    after = after.copy()
    for middle in np.flatnonzero(after.any(0) & after.any(1)):
        after[after[:, middle]] |= after[middle]
    return after
