"""The warnings that fvax raises. Bad input raises a plain ValueError or TypeError."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

Warn = Callable[[Warning], None]

_PACKAGES = ("fvax", "fvax_widgets")


class FvaxWarning(UserWarning):
    """The base of every fvax warning."""


class SampleSizeWarning(FvaxWarning):
    """There are under ten samples for each feature or label cell."""


class SaturatedWarning(SampleSizeWarning):
    """There are as many features or label cells as samples, so in-sample figures mean nothing."""


class OverfitWarning(FvaxWarning):
    """The in-sample total is far above the held-out one."""


class RankDeficientWarning(FvaxWarning):
    """Some feature columns are combinations of others."""


class FoldWarning(FvaxWarning):
    """There are more folds than the sample supports."""


class DroppedRowsWarning(FvaxWarning):
    """Rows were left out for missing values."""


class DependentRowsWarning(FvaxWarning):
    """Tied or neighbouring rows are alike, so they were resampled as subjects or in blocks."""


class TooFewUnitsWarning(FvaxWarning):
    """There are too few independent units for adjusted figures or intervals."""


class SamplingWarning(FvaxWarning):
    """Sampled Shapley shares stopped short of the tolerance."""


class SlowGameWarning(FvaxWarning):
    """The Shapley games that were asked for will take over a minute."""


class BasisWarning(FvaxWarning):
    """A column was encoded or expanded in a way that needs a look."""


class ContinuousFamilyWarning(FvaxWarning):
    """A group has no ceiling, because its columns are not labels."""


class ConcentrationWarning(FvaxWarning):
    """A few rows or columns hold most of the latent's variance, or of a feature's."""


class OverlapWarning(FvaxWarning):
    """The aligned directions of different groups nearly coincide."""


class ConstantTargetWarning(FvaxWarning):
    """A listed target does not vary, or a model or metric gave it no score. Its figures are NaN."""


class NonlinearFeatureWarning(FvaxWarning):
    """A column of numbers would explain far more as labels, or as a curve."""


@dataclass(frozen=True)
class CallSite:
    """A line of the user's program."""

    filename: str
    line: int
    module: str

    @classmethod
    def current(cls) -> "CallSite":
        """The innermost line outside fvax and its explorer."""
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _PACKAGES:
            frame = frame.f_back
        return cls(frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__", ""))

    def warn(self, warning: Warning) -> None:
        """Raise a warning against this line, from any thread."""
        namespace = getattr(sys.modules.get(self.module), "__dict__", {})
        seen = namespace.setdefault("__warningregistry__", {})
        warnings.warn_explicit(warning, type(warning), self.filename, self.line, self.module, seen)


def warn_at_caller(warning: Warning) -> None:
    CallSite.current().warn(warning)
