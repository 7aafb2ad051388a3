"""The fills of every figure. Grey is kept for noise."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fill:
    """A hex colour, and a hatch that matplotlib and Bokeh both read ("" for none)."""

    color: str
    hatch: str = ""


# Okabe and Ito's seven, two of Paul Tol's, and three picked to lie furthest from all the others
# under simulated protanopia, deuteranopia and tritanopia.
PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#F0E442",
    "#332288",
    "#88BB66",
    "#882255",
    "#8888EE",
    "#886633",
)
HATCHES = ("", "/", ".", "x", "\\", "|", "o", "-", "+", "*")

NOISE = Fill("#D4D4D4")
COVARIATES = Fill("#4A3418")
POOLED = Fill("#FBEBD0")


def tint(color: str, amount: float) -> str:
    """Move a hex colour toward white, by an amount from 0 to 1."""
    channels = bytes.fromhex(color[1:])
    return "#" + bytes(round(c + (255 - c) * amount) for c in channels).hex().upper()


def group_fill(position: int, variant: int = 0) -> Fill:
    """The fill of the group with this `group_color`; `variant` tells its features apart.

    No more than a dozen colours can be told apart, so later groups take a paler one and a hatch.
    """
    lap, slot = divmod(int(position), len(PALETTE))
    return Fill(tint(PALETTE[slot], 0.5 * lap / (lap + 2)), HATCHES[(lap + variant) % len(HATCHES)])
