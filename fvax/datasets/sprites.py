"""Rendered shapes whose true factors are known."""

from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

N_SAMPLES = 3000
N_LATENT = 12
SIDE = 20

# How far the point (u, v) lies outside each outline; u points along the sprite. No shape maps
# onto itself under a turn, so the period of the orientation is the full circle.
_OUTLINES = {
    "bullet": lambda u, v: np.maximum(0.6 * (np.hypot((u + 0.7) / 1.8, v / 0.6) - 1), -u - 0.9),
    "keyhole": lambda u, v: np.minimum(
        np.hypot(u + 0.4, v) - 0.7, np.maximum(np.abs(u - 0.3) - 0.8, np.abs(v) - 0.35)
    ),
    "wedge": lambda u, v: np.maximum(0.95 * np.abs(v) + 0.31 * u - 0.38, -u - 0.9),
}


def render(factors: pd.DataFrame) -> np.ndarray:
    """Draw each row's sprite on the unit square, with soft edges: (sample, SIDE, SIDE)."""
    pos_x, pos_y, scale, angle = (
        factors[name].to_numpy()[:, None, None] for name in ("posX", "posY", "scale", "orientation")
    )
    centres = (np.arange(SIDE) + 0.5) / SIDE
    radius = 0.3 * scale
    x, y = (centres - pos_x) / radius, (centres[::-1, None] - pos_y) / radius
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    outside = np.empty_like(u)
    for shape, outline in _OUTLINES.items():
        rows = (factors["shape"] == shape).to_numpy()
        outside[rows] = outline(u[rows], v[rows])
    return np.clip(0.5 - outside * radius * SIDE, 0, 1)


@lru_cache(maxsize=4)
def _build(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    factors = pd.DataFrame(
        {
            # Unequal ranges, or the directions for x and y would have equal variance and mix.
            "posX": rng.uniform(0.3, 0.7, N_SAMPLES),
            "posY": rng.uniform(0.33, 0.67, N_SAMPLES),
            "scale": rng.uniform(0.6, 1.0, N_SAMPLES),
            "orientation": rng.uniform(0, np.pi, N_SAMPLES),
            "shape": pd.Categorical(rng.choice(list(_OUTLINES), N_SAMPLES)),
        },
        pd.RangeIndex(N_SAMPLES, name="image"),
    )
    pixels = render(factors).reshape(N_SAMPLES, -1)
    pixels -= pixels.mean(axis=0)
    axes = np.linalg.eigh(pixels.T @ pixels).eigenvectors[:, ::-1][:, :N_LATENT]
    # LAPACK builds differ in the signs that they return.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(N_LATENT)])
    return pd.DataFrame(pixels @ axes, factors.index, [f"z{i}" for i in range(N_LATENT)]), factors


def sprites(*, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """3,000 small shapes, drawn from known factors and encoded from their pixels alone.

    The factors fix each image, so what a fit leaves as noise is what its model cannot express.
    Position acts nonlinearly, and `posX` and `posY` act jointly: `fvax.ladder` finds both.

    Parameters
    ----------
    seed : int
        Fixes the factors, which are drawn independently.

    Returns
    -------
    latent : DataFrame
        The 12 leading principal components of the 20 by 20 pixels: the best linear autoencoder.
    raw_features : DataFrame
        `posX`, `posY`, `scale`, `orientation` and `shape` (a category). The orientation is in
        radians and covers half a turn, so it never wraps around: it is right as a plain number,
        and as an angle with `circular={"orientation": "radians"}`.
    groups : dict
        Feature -> group: position, scale, orientation or shape.

    Examples
    --------
    >>> import fvax
    >>> latent, factors, groups = fvax.datasets.sprites()
    >>> list(factors)
    ['posX', 'posY', 'scale', 'orientation', 'shape']
    """
    latent, factors = _build(seed)
    groups = {name: "position" if name.startswith("pos") else name for name in factors}
    return latent.copy(), factors.copy(), groups


def sprite_images(*, seed: int = 0) -> xr.DataArray:
    """The 20 by 20 images of `sprites`, from 0 for the background to 1.

    Parameters
    ----------
    seed : int
        As in `sprites`.

    Returns
    -------
    DataArray
        (image, y, x), labelled as the rows of `sprites` are. It suits `samples=` of `fvax.explore`.

    Examples
    --------
    >>> import fvax
    >>> fvax.datasets.sprite_images().shape
    (3000, 20, 20)
    """
    factors = _build(seed)[1]
    return xr.DataArray(render(factors), {"image": factors.index}, ("image", "y", "x"))
