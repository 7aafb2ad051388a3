"""Draw the README's picture: `python docs/draw_samples.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fvax

DIRECTIONS = ("scale 0", "position 0")
N_SHOWN = 15


def main() -> None:
    latent, features, groups = fvax.datasets.sprites()
    ds = fvax.compute(fvax.decompose(latent, features, groups, directions="aligned"))
    scores, names = fvax.transform(ds, latent), fvax.names(ds)
    images = fvax.datasets.sprite_images().values
    ranks = (np.linspace(0.003, 0.997, N_SHOWN) * len(images)).astype(int)
    figure = Figure((9, 1.8), layout="constrained")
    for ax, direction in zip(figure.subplots(len(DIRECTIONS)), DIRECTIONS, strict=True):
        rows = scores.sel(direction=direction).values.argsort()[ranks]
        spaced = np.pad(images[rows], [(0, 0), (0, 0), (0, 2)], constant_values=np.nan)
        ax.imshow(np.hstack(spaced), cmap="gray")
        ax.set_title(names.sel(direction=direction).item(), loc="left", fontsize=10)
        ax.set_axis_off()
    figure.savefig(Path(__file__).parent / "images" / "samples.png", dpi=110)


if __name__ == "__main__":
    main()
