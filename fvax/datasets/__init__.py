"""Example data, made on the spot with no download: (latent, raw_features, groups)."""

from fvax.datasets.digits import digits
from fvax.datasets.sprites import sprites

__all__ = ["digits", "sprites"]
