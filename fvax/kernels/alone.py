"""Fit one group by itself, in sample and held out, from the summary of a whole bank."""

from dataclasses import replace

import numpy as np

from fvax.kernels.basis import Basis, Origin, condition
from fvax.kernels.factors import reciprocal
from fvax.kernels.held_out import inner_errors, score_fold
from fvax.kernels.moments import Moments
from fvax.kernels.payoffs import held_out_r2
from fvax.kernels.regression import regress
from fvax.kernels.resampling import Plan
from fvax.kernels.summary import Held, Summary


def r2_alone(summary: Summary, groups: tuple[np.ndarray, ...]) -> np.ndarray:
    """(direction, group) in-sample R², given each group's columns."""
    return np.transpose([regress(own, 0).r2 for own in map(_Narrower(summary), groups)])


def held_out_alone(summary: Summary, plan: Plan, groups: tuple[np.ndarray, ...]) -> np.ndarray:
    """(direction, group) held-out R², with each group choosing its own penalties."""
    scores = []
    for own in map(_Narrower(summary), groups):
        inner = inner_errors(own, plan, 0, 0, 1)
        scores.append(
            held_out_r2([score_fold(own, plan, 0, f, inner) for f in range(len(plan.test))])
        )
    return np.transpose(scores)


class _Narrower:
    """Gives the summary that some of a design's columns would have made by themselves."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        if summary.basis.mix is not None:
            # The triangular factor stands in for the rows.
            self.root = np.linalg.cholesky(summary.total.xx).T
            self.unroot = np.linalg.inv(self.root)

    def __call__(self, columns: np.ndarray) -> Summary:
        total, cells, basis = self.summary.total, self.summary.cells, self.summary.basis
        kept = np.append(0, columns + 1)
        size, noise = basis.size[kept], basis.noise[kept]
        if basis.mix is None:
            cells = (
                replace(cells, x=cells.x[:, kept])
                if isinstance(cells, Held)
                else _take(cells, kept)
            )
            return Summary(_take(total, kept), cells, Basis(None, size, noise))
        origin = Origin(np.zeros(len(kept)), noise * reciprocal(size, size > 0))
        stand_in, _, basis = condition(self.root @ basis.mix[:, kept], origin)
        change = self.unroot @ stand_in
        cells = (
            replace(cells, x=cells.x @ change) if isinstance(cells, Held) else cells.rebased(change)
        )
        return Summary(total.rebased(change), cells, basis)


def _take(moments: Moments, kept: np.ndarray) -> Moments:
    return replace(moments, xx=moments.xx[..., kept[:, None], kept], xy=moments.xy[..., kept, :])
