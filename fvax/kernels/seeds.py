"""One random generator per item, so that chunks and schedulers cannot change a result."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    UNITS = 0
    CUTS = 1
    ORDERINGS = 2
    SHUFFLES = 3


def generator(seed: int, stream: Stream, *item: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int(stream), *item)))
