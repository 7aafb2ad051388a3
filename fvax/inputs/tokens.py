"""Lay a transformer's hidden states out with one row for each real token."""

from typing import Any

import numpy as np
import xarray as xr

from fvax.inputs.arrays import as_array, precision_of
from fvax.inputs.sources import PRECISION


def stack_tokens(hidden_states: Any, attention_mask: Any = None) -> xr.DataArray:
    """Make each token that is not padding a sample, and each layer an encoder.

    Parameters
    ----------
    hidden_states : array, or sequence of arrays
        A (sequence, position, latent) array or CPU tensor for each layer, as in the
        `hidden_states` of a Hugging Face model's output; or that of one layer. Dask arrays stay
        lazy.
    attention_mask : array, (sequence, position), optional
        1 for the tokens to keep and 0 for the others. By default all are kept.

    Returns
    -------
    DataArray
        (layer, sample, latent). The coordinates `sequence` and `position` say where each token
        stood, padding included, so `input_ids[sequence, position]` lists the tokens in this order.
        Tokens of one sequence are dependent: pass `subjects=latent.sequence` to an analysis.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> hidden_states = [np.zeros((2, 3, 8)), np.ones((2, 3, 8))]
    >>> latent = fvax.stack_tokens(hidden_states, [[1, 1, 1], [1, 1, 0]])
    >>> latent.shape, latent.position.values.tolist()
    ((2, 5, 8), [0, 1, 2, 0, 1])
    """
    given = [hidden_states] if getattr(hidden_states, "ndim", None) == 3 else hidden_states
    if not (isinstance(given, list | tuple) or getattr(given, "ndim", None) == 4):
        raise TypeError(
            "hidden_states must be a (sequence, position, latent) array, or one for each layer, "
            f"but this {type(given).__name__} is neither. Pass model(**batch, "
            "output_hidden_states=True).hidden_states."
        )
    layers = [as_array(layer) for layer in given]
    shapes = sorted({layer.shape for layer in layers})
    if len(shapes) != 1 or len(shapes[0]) != 3:
        raise ValueError(
            "The layers of hidden_states must share one (sequence, position, latent) shape, but "
            f"their shapes are {shapes[:3]}. Stack layers of different widths in separate calls, "
            "and pad sequences to one length."
        )
    ((*grid, width),) = shapes
    mask = np.ones(grid) if attention_mask is None else np.asarray(as_array(attention_mask))
    if list(mask.shape) != grid or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            f"attention_mask must hold 1 for a token and 0 for padding, in the shape {tuple(grid)} "
            f"of the hidden states. Its shape is {mask.shape}. Pass the tokenizer's own mask."
        )
    sequence, position = np.nonzero(mask)
    return xr.DataArray(
        np.stack([layer.reshape(-1, width)[np.flatnonzero(mask)] for layer in layers]),
        dims=("layer", "sample", "latent"),
        coords={
            "layer": np.arange(len(layers)),
            "sequence": ("sample", sequence),
            "position": ("sample", position),
        },
        attrs={PRECISION: max(precision_of(getattr(layer, "dtype", None)) for layer in given)},
    )
