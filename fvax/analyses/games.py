"""Choose between an exact and a sampled game, by what each would cost."""

from collections.abc import Sequence

import numpy as np

from fvax.exceptions import Warn
from fvax.graph.games import ExactPlay, SampledPlay
from fvax.graph.sample import Design, Sample
from fvax.inputs import Bank, Study
from fvax.kernels.shapley.coalitions import Coalitions
from fvax.kernels.shapley.exact import tree_work
from fvax.kernels.shapley.game import Players

MAX_EXACT_GROUPS = 30
_ALWAYS_EXACT, _CHEAP_WORK = 14, 2e9


def choose_games(
    study: Study, sample: Sample, banks: Sequence[Bank], designs: Sequence[Design], warn: Warn
) -> list[ExactPlay | SampledPlay]:
    g, d, asked = len(study.groups), sample.targets.chunks[-1].stop, study.options.shapley
    players = [Players(study.group_of[bank.origin], g) for bank in banks]
    if asked == "exact" and g > MAX_EXACT_GROUPS:
        raise ValueError(
            f"An exact Shapley game over {g} groups has 2^{g} coalitions, and the "
            f"limit is {MAX_EXACT_GROUPS} groups. Pass shapley='sampled', or merge groups."
        )
    work = max(tree_work(np.bincount(own.group_of, minlength=g), d) for own in players)
    exact = asked == "exact" or (asked == "auto" and (g <= _ALWAYS_EXACT or work <= _CHEAP_WORK))
    stored = Coalitions.stored(g, d, exact)
    seed = study.options.seed
    return [ExactPlay(own, stored) if exact else SampledPlay(own, stored, seed) for own in players]
