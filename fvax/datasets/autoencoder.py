"""A small autoencoder, trained in a second or two."""

import numpy as np
from threadpoolctl import threadpool_limits


def encode(pixels: np.ndarray, n_latent: int, seed: int) -> np.ndarray:
    """Train on (sample, pixel) values from 0 to 1, and return the (sample, n_latent) codes."""
    from sklearn.neural_network import MLPRegressor

    pixels = pixels - pixels.mean(axis=0)
    network = MLPRegressor(
        hidden_layer_sizes=(48, n_latent, 48),
        activation="tanh",
        batch_size=96,
        learning_rate_init=3e-3,
        random_state=np.random.RandomState(seed),
    )
    # The products are tiny, so a second BLAS thread only gets in the way.
    with threadpool_limits(1):
        # Epoch by epoch, because `fit` warns when it stops at a set number of them.
        for _ in range(80):
            network.partial_fit(pixels, pixels)
    codes = pixels
    for weights, bias in zip(network.coefs_[:2], network.intercepts_[:2], strict=True):
        codes = np.tanh(codes @ weights + bias)
    return codes
