"""fvax agrees with R's relaimpo on the diabetes data."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

import fvax

CASES = json.loads((Path(__file__).parents[1] / "data/relaimpo-diabetes.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_matches_relaimpo(case):
    data = load_diabetes(scaled=False, as_frame=True)
    ds = fvax.decompose(
        data.target,
        data.data[[name for names in case["groups"].values() for name in names]],
        case["groups"],
        covariates=data.data[case["covariates"]] if case["covariates"] else None,
        weights=1 + 0.75 * (np.arange(len(data.target)) % 4) if case["weighted"] else None,
    ).compute()
    for name in case.keys() - {"groups", "covariates", "weighted"}:
        found = ds[name].squeeze("direction")
        if case[name] is not None:
            found = found.to_series().to_dict() if found.ndim else found.item()
            assert found == pytest.approx(case[name], abs=1e-10, rel=0), name
