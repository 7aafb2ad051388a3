"""How wide a bank may be, outright and for its sample."""

from collections.abc import Sequence

import numpy as np

from fvax.exceptions import FvaxWarning, SampleSizeWarning, SaturatedWarning

MAX_COLUMNS = 10_000
SAMPLES_PER_FEATURE = 10


def check_width(total: int, sources: Sequence[str] = (), widths: Sequence[int] = ()) -> None:
    """Refuse a bank of `total` columns if it is past the limit, naming its widest source."""
    if total <= MAX_COLUMNS:
        return
    widest = ""
    if len(widths) and max(widths) > 1:
        widest = f" The widest source is {sources[int(np.argmax(widths))]!r}, with {max(widths):,}."
    raise ValueError(
        f"The bank would have {total:,} encoded columns, and the limit is {MAX_COLUMNS:,}.{widest} "
        "Drop columns, merge rare levels or ask for a narrower basis."
    )


def sample_size_warning(n: int, q: int) -> FvaxWarning | None:
    """The warning that `n` samples earn for `q` feature columns, if any."""
    if q >= n:
        return SaturatedWarning(
            f"There are {q:,} feature columns for {n:,} samples (q >= n), so in-sample R² reaches "
            "1 whatever the signal. Read r2_cv and rho_cv, or use fewer features."
        )
    if n < SAMPLES_PER_FEATURE * q:
        return SampleSizeWarning(
            f"There are under {SAMPLES_PER_FEATURE} samples per feature ({n:,} samples, {q:,} "
            f"feature columns), so noise alone would score an in-sample R² near {q / (n - 1):.2f}, "
            "or more on dependent rows. Read the adjusted and held-out figures, or use fewer "
            "features."
        )
    return None
