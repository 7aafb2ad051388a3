"""Real handwritten digits, with descriptors measured from their pixels."""

from functools import lru_cache

import numpy as np
import pandas as pd
import xarray as xr

from fvax.datasets.autoencoder import encode

N_LATENT = 12


def _hole_area(images: np.ndarray) -> np.ndarray:
    """(sample,) The number of blank pixels that the stroke encloses."""
    from scipy import ndimage

    stroke = images > 0.4
    within_image = ndimage.generate_binary_structure(2, 1)[None]
    return (ndimage.binary_fill_holes(stroke, within_image) & ~stroke).sum(axis=(1, 2))


def describe(images: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
    """Measure (sample, 8, 8) images, from 0 to 1, as group -> descriptor -> (sample,)."""

    def total(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=(1, 2))

    ink = total(images)
    density = images / ink[:, None, None]
    # Pixels from the middle of the image, with y pointing up.
    y, x = np.meshgrid(3.5 - np.arange(8), np.arange(8) - 3.5, indexing="ij")
    center_x, center_y = total(density * x), total(density * y)
    dx, dy = x - center_x[:, None, None], y - center_y[:, None, None]
    width, height = np.sqrt(total(density * dx**2)), np.sqrt(total(density * dy**2))
    return {
        "ink": {"ink": ink, "darkness": total(density * images)},
        "position": {"center_x": center_x, "center_y": center_y},
        "size": {"width": width, "height": height},
        "slant": {
            "shear": total(density * dx * dy) / height**2,
            "bow": total(density * dx * dy**2) / (width * height**2),
        },
        "symmetry": {
            "mirror_left_right": total(np.minimum(density, density[:, :, ::-1])),
            "mirror_top_bottom": total(np.minimum(density, density[:, ::-1])),
        },
        "strokes": {
            "horizontal_edges": total(np.abs(np.diff(density, axis=1))),
            "vertical_edges": total(np.abs(np.diff(density, axis=2))),
            "hole_area": _hole_area(images).astype(float),
        },
    }


def _shuffled(seed: int) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    """The images, their digits, and their rows in the source."""
    from sklearn.datasets import load_digits

    source = load_digits()
    rows = np.random.default_rng(seed).permutation(len(source.target))
    return source.images[rows] / 16, source.target[rows], pd.Index(rows, name="image")


@lru_cache(maxsize=4)
def _build(seed: int) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    images, shown, index = _shuffled(seed)
    codes = encode(images.reshape(len(images), -1), N_LATENT, seed)
    latent = pd.DataFrame(codes, index, [f"z{i}" for i in range(N_LATENT)])

    measured = describe(images)
    columns = {name: values for group in measured.values() for name, values in group.items()}
    groups = {name: group for group, names in measured.items() for name in names}
    features = pd.DataFrame(columns, index)
    features["digit"] = pd.Categorical(shown.astype(str))
    return latent, features, groups | {"digit": "label"}


def digits(*, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """1,797 handwritten digits, encoded by an autoencoder that is trained on the spot.

    Parameters
    ----------
    seed : int
        Fixes the order of the rows and the training.

    Returns
    -------
    latent : DataFrame
        12 codes for each image. The index is the image's row in `sklearn.datasets.load_digits`.
    raw_features : DataFrame
        13 descriptors measured from the pixels, and the `digit` as a category.
    groups : dict
        Feature -> group: ink, position, size, slant, symmetry, strokes or label.

    Notes
    -----
    The images are scikit-learn's copy of the test set of "Optical Recognition of Handwritten
    Digits" (E. Alpaydin and C. Kaynak, UCI Machine Learning Repository). Thirteen people wrote
    them, and the copy does not say who wrote which. The rows are shuffled here, so held-out
    figures describe new digits from the same writers, not new writers.

    Examples
    --------
    >>> import fvax
    >>> latent, features, groups = fvax.datasets.digits()
    >>> latent.shape, groups["width"]
    ((1797, 12), 'size')
    """
    latent, features, groups = _build(seed)
    return latent.copy(), features.copy(), dict(groups)


def digit_images(*, seed: int = 0) -> xr.DataArray:
    """The 8 by 8 images of `digits`, from 0 for paper to 1 for ink.

    Parameters
    ----------
    seed : int
        As in `digits`.

    Returns
    -------
    DataArray
        (image, y, x), labelled as the rows of `digits` are. Pass it to `fvax.explore` as `samples`.

    Examples
    --------
    >>> import fvax
    >>> fvax.datasets.digit_images().shape
    (1797, 8, 8)
    """
    images, _, index = _shuffled(seed)
    return xr.DataArray(images, {"image": index}, ("image", "y", "x"))
