"""The warning that `cv="auto"` found rows that belong together."""

import numpy as np

from fvax import exceptions as warns


def dependence(
    resampling_unit: str, row_dependence: float, unit_evidence: str = ""
) -> Warning | None:
    """Results of schema 1 have no `unit_evidence`, and could only have found blocks."""
    if resampling_unit == "row" or np.isnan(row_dependence):
        return None
    if not (isinstance(unit_evidence, str) and unit_evidence):
        unit_evidence = f"Related rows are alike in the latent (correlation {row_dependence:.2f})"
    taken = "contiguous blocks" if resampling_unit == "block" else "these sets as subjects"
    return warns.DependentRowsWarning(
        f"{unit_evidence}. So folds and replicates use {taken}. To overrule this, pass subjects= "
        "for repeated measures, cv='blocked' for a series, or cv='shuffled' for independent rows."
    )
