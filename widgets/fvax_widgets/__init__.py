"""The notebook explorer of fvax results. Reach it through `fvax.explore`."""

from fvax_widgets.explorer import Explorer
from fvax_widgets.opening import explore

__all__ = ["Explorer", "explore"]
