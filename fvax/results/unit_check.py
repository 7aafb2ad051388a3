"""The warning that `cv="auto"` found rows that belong together."""

import numpy as np

from fvax import exceptions as warns


def dependence(resampling_unit: str, row_dependence: float) -> Warning | None:
    if resampling_unit != "block" or np.isnan(row_dependence):
        return None
    return warns.DependentRowsWarning(
        f"Neighbouring rows look dependent (lag-1 correlation {row_dependence:.2f}), so folds and "
        "replicates use contiguous blocks. Pass subjects= if rows are repeated measures, "
        "cv='blocked' to confirm blocks, or cv='shuffled' if the rows are independent."
    )
