"""Recognise angles, and give them a Fourier basis."""

import math
import re
from dataclasses import dataclass

import numpy as np

from fvax.bases.basis import Basis, Constant, evaluate
from fvax.bases.options import PERIODS
from fvax.kernels.tolerances import REGULAR

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ANGLE_WORDS = frozenset(["angle", "angles", "rotation", "rotations", "azimuth"])
# A quantity that is derived from an angle does not wrap around.
_DERIVED_WORDS = (
    {"sin", "cos", "tan", "sine", "cosine", "bs", "n", "num", "number", "count", "score"}
    | {"speed", "velocity", "rate", "acceleration", "frequency"}
    | {"std", "sd", "var", "variance", "range"}
)


@dataclass(frozen=True)
class Fourier:
    """Waves of one period. Wave 2k - 2 is the sine of harmonic k, and 2k - 1 its cosine."""

    columns: tuple[str, ...]
    period: float
    waves: tuple[int, ...]
    kind = "circular"

    def fill(self, x: np.ndarray, out: np.ndarray) -> None:
        turn = np.exp(1j * (x % self.period) * (math.tau / self.period))
        current, harmonic = turn, 0
        for row, wave in zip(out, self.waves, strict=True):
            while harmonic < wave // 2:
                current, harmonic = current * turn, harmonic + 1
            row[:] = current.real if wave % 2 else current.imag


def is_angle_name(name: str) -> bool:
    """Whether a whole word of the name says so: "tiltAngle" does, "triangle_count" does not."""
    words = _words(name)
    return bool(words & _ANGLE_WORDS) and not words & _DERIVED_WORDS


def infer_period(name: str, distinct: np.ndarray) -> float | None:
    """The unit in the name, or else what the range suggests. None beyond ±360."""
    largest = np.abs(distinct).max(initial=0)
    if largest > 360:
        return None
    words = _words(name) - {"axial"}  # in a name, that is more often an imaging plane
    if units := {PERIODS[word] for word in words if word in PERIODS}:
        return max(units)
    # The slack admits 2π rounded to two decimals or more. Radians are never all whole.
    return math.tau if largest <= 6.29 and (distinct % 1).any() else 360.0


def describe_period(period: float) -> str:
    """The period as a message gives it."""
    return {360.0: "360, degrees", math.tau: "2π = 6.283, radians"}.get(period, f"{period:g}")


def fit_fourier(
    name: str, distinct: np.ndarray, period: float, harmonics: int, precision: float
) -> Basis:
    """The waves up to `harmonics` that are independent on these values, lowest first.

    On quarter turns, say, the second sine is zero but for rounding, which would pass for a feature.
    """
    waves = range(2 * min(harmonics, len(distinct)))
    names = [f"{name}_{('sin', 'cos')[w % 2]}{w // 2 + 1 if w > 1 else ''}" for w in waves]
    # An even spread of the values settles the rank as well as all of them.
    points = distinct[:: max(1, len(distinct) // (64 * harmonics))]
    candidates = evaluate(Fourier(tuple(names), period, tuple(waves)), points)
    floor = max(REGULAR, 10 * len(waves) * precision) * math.sqrt(len(points))
    span = np.empty((len(waves) + 1, len(points)))
    span[0] = 1 / math.sqrt(max(len(points), 1))
    kept: list[int] = []
    for wave, values in zip(waves, candidates, strict=True):
        known = span[: len(kept) + 1]
        for _ in range(2):  # one Gram-Schmidt pass leaves too much of a nearly dependent wave
            values -= (known @ values) @ known
        if (norm := np.linalg.norm(values)) > floor:
            kept.append(wave)
            span[len(kept)] = values / norm
    return Fourier(tuple(names[w] for w in kept), period, tuple(kept)) if kept else Constant()


def _words(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name)}
