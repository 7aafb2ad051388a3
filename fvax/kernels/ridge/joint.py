"""Solve the ridge for some groups of a design that has coded labels, beside its covariates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fvax.kernels.absorption import ROUGH, Gram
from fvax.kernels.covariates import Covariates
from fvax.kernels.linalg import diagonal, dots, least_squares, times
from fvax.kernels.ridge.path import PENALTIES
from fvax.kernels.ridge.solve import alike, eliminate
from fvax.kernels.tolerances import DEPENDENT

# The residual at which a solve may stop, if all that it decides is a choice among penalties.
FOR_A_CHOICE = ROUGH
_BATCH = 2**21  # numbers


@dataclass(frozen=True)
class Joint:
    """Their system on the training rows. Arrays go by its columns."""

    at: np.ndarray  # the positions in the whole design
    gram: Gram
    scale: np.ndarray  # what a penalty of 1 adds to a column's square
    group_of: np.ndarray  # -1 for the intercept and the covariates
    covariates: Covariates

    @cached_property
    def fixed(self) -> np.ndarray:
        return np.flatnonzero(self.group_of < 0)

    @cached_property
    def dense(self) -> np.ndarray:
        """The groups' dense columns, group by group."""
        found = np.flatnonzero(self.group_of[: len(self.gram.xx)] >= 0)
        return found[np.argsort(self.group_of[found], kind="stable")]

    def solve(self, right: np.ndarray, penalties: np.ndarray, tolerance: float) -> np.ndarray:
        """(column, target) coefficients under (group, target) penalties.

        Targets that agree on the levels' penalties share their elimination.
        """
        coded, fitted = np.unique(self.group_of[len(self.gram.xx) :]), np.empty(right.shape)
        coded, by_group = coded[coded >= 0], np.zeros(len(penalties) + 1)
        for of_levels, chosen in alike(penalties[coded]):
            by_group[coded] = of_levels
            penalty = by_group[self.group_of] * self.scale
            own = right.take(chosen, axis=1), penalties[:, chosen]
            fitted[:, chosen] = self._fit(self.gram, penalty, *own, tolerance)
        return self._shortest(fitted)

    def path(
        self, unit: float, tests: list[Gram], right: np.ndarray, *wanted: np.ndarray
    ) -> np.ndarray:
        """(test set, penalty, target) changes in test error, under one penalty for all columns."""
        alone = self.covariates.fit(right[self.fixed])  # under the last penalty, which is infinite
        last = [
            [error_change(test.block(self.fixed, self.fixed), alone, own[self.fixed])]
            for test, own in zip(tests, wanted, strict=True)
        ]
        return np.hstack([self._path(unit * PENALTIES[:-1], tests, right, wanted), last])

    def _path(
        self,
        penalties: np.ndarray,
        tests: list[Gram],
        right: np.ndarray,
        wanted: Sequence[np.ndarray],
    ) -> np.ndarray:
        """Each solve is for the step from the next larger penalty, so its error is of that size."""
        errors, fitted = (
            np.empty((len(tests), len(penalties), right.shape[1])),
            np.zeros(right.shape),
        )
        for i in reversed(range(len(penalties))):
            penalty = penalties[i] * self.scale
            left = right - self.gram @ fitted
            left -= penalty[:, None] * fitted
            fitted += self._shortest(self.gram.solve(left, penalty, FOR_A_CHOICE))
            for own, test, products in zip(errors, tests, wanted, strict=True):
                own[i] = error_change(test, fitted, products)
        return errors

    def _fit(
        self,
        gram: Gram,
        penalty: np.ndarray,
        right: np.ndarray,
        penalties: np.ndarray,
        tolerance: float,
    ) -> np.ndarray:
        """The `dense` columns take each target's `penalties`, and the others the one `penalty`."""
        dense, absorbed = self.dense, np.delete(np.arange(len(gram)), self.dense)
        if not len(dense):
            return gram.solve(right, penalty[: len(gram)], tolerance)
        groups, widths = np.unique(self.group_of[dense], return_counts=True)
        unit = self.scale[dense, None] ** -0.5
        columns = gram.dense_columns(dense) * unit.T
        link, among = columns[absorbed], columns[dense] * unit
        given = np.hstack([link, right[absorbed]])
        solved = gram.block(absorbed, absorbed).solve(given, penalty[absorbed], tolerance)
        through, rest = np.hsplit(solved, [len(dense)])
        system, products = among - link.T @ through, right[dense] * unit - link.T @ rest
        own, fitted = eliminate(system, products, widths, penalties[groups]), np.empty(right.shape)
        fitted[dense], fitted[absorbed] = own * unit, rest - through @ own
        return fitted

    def _shortest(self, fitted: np.ndarray) -> np.ndarray:
        fitted[self.fixed] = self.covariates.shortest(fitted[self.fixed])
        return fitted


class SingleLabel(Joint):
    """With at most one label, its coefficients are f (b - zx dense), for f = 1 / (count + penalty).

    So all targets are solved at once, and a path never forms those coefficients.
    """

    def solve(self, right: np.ndarray, penalties: np.ndarray, tolerance: float) -> np.ndarray:
        gram, k, fitted = self.gram, len(self.gram.xx), np.empty(right.shape)
        of_label = penalties[self.group_of[-1]] if len(gram) > k else np.zeros(right.shape[1])
        distinct, which = np.unique(of_label, return_inverse=True)
        inverses = 1 / (gram.zz.diagonal()[:, None] + self.scale[k:, None] * distinct)
        f = inverses.take(which, axis=1)
        left = right[:k] - gram.xz @ np.multiply(f, right[k:], out=fitted[k:])
        for i, own in enumerate(inverses.T):
            reduced, at = Gram.of_dense(gram.xx - gram.xz * own @ gram.zx), which == i
            fitted[:k, at] = self._fit(reduced, np.zeros(k), left[:, at], penalties[:, at], 0)
        f *= np.dot(gram.zx, fitted[:k])
        fitted[k:] -= f
        return self._shortest(fitted)

    def _path(
        self,
        penalties: np.ndarray,
        tests: list[Gram],
        right: np.ndarray,
        wanted: Sequence[np.ndarray],
    ) -> np.ndarray:
        step = max(_BATCH // max(self.gram.zx.size, 1), 1)
        batches = np.split(penalties, range(step, len(penalties), step))
        return np.hstack([self._errors(own, tests, right, wanted) for own in batches])

    def _errors(
        self,
        penalties: np.ndarray,
        tests: list[Gram],
        right: np.ndarray,
        wanted: Sequence[np.ndarray],
    ) -> np.ndarray:
        gram, k, errors = self.gram, len(self.gram.xx), []
        b, f = right[k:], 1 / (gram.zz.diagonal() + penalties[:, None] * self.scale[k:])
        link, dense = gram.xz * f[:, None], []
        for own, products, penalty in zip(link, times(link, b), penalties, strict=True):
            xx = gram.xx + np.diag(penalty * self.scale[:k])
            solved = least_squares(
                xx - own @ gram.zx, right[:k] - products, diagonal(xx), DEPENDENT
            )
            dense.append(self._shortest(solved))
        for test, t in zip(tests, wanted, strict=True):
            count = test.zz.diagonal()
            left = test.xz - link * count
            linear = times(left * f[:, None], b) + times(link, t[k:]) - t[:k]
            square = (test.xx - (test.xz + left) @ link.mT) @ dense
            of_levels = f**2 * count @ (b * b) - 2 * f @ (b * t[k:])
            errors.append(of_levels + (dense * (2 * linear + square)).sum(1))
        return np.array(errors)


def error_change(test: Gram, fitted: np.ndarray, products: np.ndarray) -> np.ndarray:
    """(target,) what these coefficients change the squared error of a set of rows by."""
    return dots(fitted, test @ fitted) - 2 * dots(fitted, products)
