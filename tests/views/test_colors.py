import numpy as np
import pytest
from matplotlib.colors import to_rgb

from fvax.views import COVARIATES, NOISE, POOLED, group_fill

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def lab(colors, vision):
    rgb = np.array([to_rgb(color) for color in colors])
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    seen = np.clip(linear @ np.transpose(VISION[vision]), 0, 1)
    x, y, z = np.cbrt(seen @ XYZ.T / XYZ.sum(axis=1)).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION)
def test_twelve_groups_noise_and_covariates_can_be_told_apart(vision):
    points = lab([fill.color for fill in (*map(group_fill, range(12)), NOISE, COVARIATES)], vision)
    distance = np.linalg.norm(points[:, None] - points, axis=-1)
    assert distance[np.triu_indices(14, 1)].min() > 15


def test_every_group_has_its_own_fill_and_only_noise_is_grey():
    fills = [*map(group_fill, range(120)), COVARIATES, POOLED]
    assert len({fill.color for fill in fills}) == len(fills)
    assert min(np.ptp(to_rgb(fill.color)) for fill in fills) > 0.1
    assert np.ptp(to_rgb(NOISE.color)) == 0
