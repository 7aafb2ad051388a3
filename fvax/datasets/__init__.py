"""Example data, made on the spot with no download: (latent, raw_features, groups), and images."""

from fvax.datasets.digits import digit_images, digits
from fvax.datasets.sprites import sprite_images, sprites

__all__ = ["digit_images", "digits", "sprite_images", "sprites"]
