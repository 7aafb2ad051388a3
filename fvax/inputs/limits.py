"""How wide a bank may be, outright and for its sample."""

from collections.abc import Mapping, Sequence

import numpy as np

from fvax.exceptions import FvaxWarning, SampleSizeWarning, SaturatedWarning
from fvax.inputs.names import listing, quoted

# A bank of more columns is wide. It is fitted from its rows' kernels, for held-out figures alone.
MAX_COLUMNS = 10_000
MAX_WIDE_COLUMNS, MAX_WIDE_ROWS, MAX_WIDE_ENTRIES = 1_000_000, 20_000, 2**31
# The levels of the widest label, of the others together, and past which one is kept as codes.
MAX_LEVELS, MAX_OTHER_LEVELS, MANY_LEVELS = 100_000, 10_000, 256
# The side of a latent's covariance; the entries of all encoders', and of all groups' operators.
MAX_COVARIANCE, MAX_COVARIANCES, MAX_OPERATORS = 10_000, 2**28, 2**27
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
        "Drop columns, merge rare levels or ask for a narrower basis. decompose, and contributions "
        "with its defaults, take more: both numbers and levels."
    )


def check_levels(sizes: Mapping[str, int]) -> None:
    """Refuse labels with too many levels. A one-hot label's reference does not count."""
    if not sizes:
        return
    widest, *others = sorted(sizes, key=lambda name: -sizes[name])
    if sizes[widest] > MAX_LEVELS:
        raise ValueError(
            f"Column {quoted(widest)} has {sizes[widest]:,} levels, and the limit is "
            f"{MAX_LEVELS:,}. Merge its rarest levels."
        )
    if (total := sum(sizes[n] - (sizes[n] <= MANY_LEVELS) for n in others)) > MAX_OTHER_LEVELS:
        raise ValueError(
            f"Beside the widest label, {quoted(widest)}, the others have {total:,} levels, and the "
            f"limit is {MAX_OTHER_LEVELS:,}. Drop or coarsen one of {listing(others, 3)}."
        )


def check_size(n_columns: int, n_rows: float) -> None:
    """Refuse a wide bank that is past its limits. `n_rows` may be NaN, if it is not known yet."""
    if n_columns <= MAX_COLUMNS:
        return
    if n_columns > MAX_WIDE_COLUMNS:
        raise ValueError(
            f"The bank has {n_columns:,} columns, and the limit is {MAX_WIDE_COLUMNS:,}. Reduce it "
            "first, as with a PCA or a random projection."
        )
    if n_rows > (most := min(MAX_WIDE_ROWS, MAX_WIDE_ENTRIES // n_columns)):
        raise ValueError(
            f"The bank has {n_columns:,} columns and {n_rows:,} rows. At that width the limit is "
            f"{most:,} rows. Take a sample of the rows, or reduce the bank to {MAX_COLUMNS:,} "
            "columns, which may have any number of rows."
        )


def check_wide_games(widths: np.ndarray, n_rows: int) -> None:
    """Refuse held-out games of a wide bank, unless its groups reduce to few enough components."""
    if (size := np.minimum(widths, n_rows).sum()) > MAX_COLUMNS:
        raise ValueError(
            f"With cv_shares=True, these {len(widths):,} groups span {size:,} dimensions, at most "
            f"one for each row in each group, and the limit is {MAX_COLUMNS:,}. Merge groups, or "
            "use fvax.contributions."
        )


def check_covariance(n_rows: int, n_encoders: int, n_latent: int) -> None:
    """Refuse directions that need the covariance of a latent of this shape, if it is too large."""
    if (side := min(n_rows, n_latent)) > MAX_COVARIANCE:
        raise ValueError(
            f"These directions need the latent's covariance, so its rows or its columns must be at "
            f"most {MAX_COVARIANCE:,}, and the fewer are {side:,}. Pass directions='axes', or "
            "reduce the latent first."
        )
    if (size := side * n_latent) * n_encoders > MAX_COVARIANCES:
        fit = MAX_COVARIANCES // size
        raise ValueError(
            f"These directions need the latent's covariance, in {size * n_encoders:,} numbers, and "
            f"the limit is {MAX_COVARIANCES:,}. Pass directions='axes', or "
            + (f"at most {fit:,} of the encoders at a time." if fit else "reduce the latent first.")
        )


def check_operators(n_groups: int, side: int) -> None:
    if n_groups * side**2 > MAX_OPERATORS:
        raise ValueError(
            f"Aligned directions need a {side:,} by {side:,} matrix for each of the {n_groups:,} "
            f"groups, and the limit is {MAX_OPERATORS:,} entries. Merge the features into fewer "
            "groups."
        )


def sample_size_warning(n: int, q: int, wide: bool = False) -> FvaxWarning | None:
    """The warning that `n` samples earn for `q` feature columns, if any."""
    if wide:
        return SaturatedWarning(
            f"There are {q:,} feature columns for {n:,} samples. Past {MAX_COLUMNS:,} columns a "
            "result has held-out figures alone: read r2_cv and rho_cv, and share_cv from "
            "cv_shares=True."
        )
    if q >= n:
        return SaturatedWarning(
            f"There are {q:,} feature columns for {n:,} samples (q >= n), so in-sample R² reaches "
            "1 whatever the signal, and has no p-value. Read r2_cv and rho_cv, or use fewer "
            "features."
        )
    if n < SAMPLES_PER_FEATURE * q:
        return SampleSizeWarning(
            f"There are under {SAMPLES_PER_FEATURE} samples per feature ({n:,} samples, {q:,} "
            f"feature columns), so noise alone would score an in-sample R² near {q / (n - 1):.2f}, "
            "or more on dependent rows. Read the adjusted and held-out figures, or use fewer "
            "features."
        )
    return None
