"""Name the directions of a latent space."""

from fvax._version import __version__

__all__ = ["__version__"]
