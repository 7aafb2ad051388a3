"""The published call shapes, from raw columns to tables."""

import numpy as np
import pytest

import fvax as fva


@pytest.fixture(scope="module")
def sprites():
    latent, raw, _ = fva.datasets.sprites()
    return latent[:1000], raw[:1000]


def test_encoded_columns_keep_their_groups(sprites):
    latent, raw = sprites
    raw = raw.assign(grade=np.arange(1000) % 3, lesion_angle=np.degrees(raw["orientation"]))
    bank, groups = fva.encode_features(
        raw[["grade", "lesion_angle", "posX"]],
        categorical=["grade"],
        circular={"lesion_angle": 180},
        groups={"grade": "clinical", "lesion_angle": "shape"},
    )
    table, rho, _ = fva.FeatureGroundedDecomposition(latent, bank, groups, progress=False).shap()
    assert list(table) == ["clinical", "shape", "posX", "noise"]
    assert table.loc["weighted_sum", "noise"] == 1 - rho
    assert table.loc["PC0", "posX"] > 0.5 > 0.02 > table["clinical"].max()


def test_the_sprites_positions_act_jointly(sprites):
    latent, raw = sprites
    bank, groups, _ = fva.expand_features(
        raw,
        spline_df=4,
        harmonics=2,
        circular={"orientation": 2 * np.pi},
        interactions=[("posX", "posY")],
    )
    table, rho_cv, _ = fva.FeatureGroundedDecomposition(latent, bank, groups).shap(cv=True)
    assert table.loc["weighted_sum", "posX x posY"] > 0.05
    assert rho_cv > fva.direction_r2(latent, raw).loc["weighted_sum", "r2_cv"] + 0.1


def test_the_sprites_ladder_climbs_and_flattens(sprites):
    table, _ = fva.capacity_ladder(*sprites, levels=(1, 2, 4, 6, 8))
    assert table["rho_cv"][4] > table["rho_cv"][1] + 0.08
    assert abs(table["rho_cv"][8] - table["rho_cv"][6]) < 0.01
