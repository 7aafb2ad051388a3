"""The warnings that fvax raises. Bad input raises a plain ValueError or TypeError."""

import inspect
import os
import warnings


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
    """Neighbouring rows are alike, so they were resampled in contiguous blocks."""


class TooFewUnitsWarning(FvaxWarning):
    """There are too few independent units for adjusted figures or intervals."""


class SamplingWarning(FvaxWarning):
    """Sampled Shapley shares stopped short of the tolerance."""


class BasisWarning(FvaxWarning):
    """A column was encoded or expanded in a way that needs a look."""


class ContinuousFamilyWarning(FvaxWarning):
    """A group has no ceiling, because its columns are not labels."""


def warn_at_caller(warning: Warning) -> None:
    """Raise a warning against the first line outside fvax."""
    package, level, frame = os.path.dirname(__file__) + os.sep, 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)
