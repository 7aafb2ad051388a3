"""Each figure, drawn to PNG, at 768 directions against 32: python -m tests.benchmarks.figures"""

import io
import warnings
from functools import partial

import numpy as np
import xarray as xr

import fvax
from tests.benchmarks import harness

FIGURES = {
    "budget": ("budget", fvax.plot.budget),
    "budget, with the scree line": ("budget", partial(fvax.plot.budget, scree=True)),
    "global_budget": ("budget", fvax.plot.global_budget),
    "scree": ("budget", fvax.plot.scree),
    "johnson, heatmap": ("budget", fvax.plot.johnson),
    "johnson, bars": ("budget", partial(fvax.plot.johnson, kind="bars")),
    "ladder": ("ladder", fvax.plot.ladder),
    "ceilings": ("ceilings", fvax.plot.ceilings),
    "encoders": ("encoders", fvax.plot.encoders),
    "encoders, lines": ("encoders", partial(fvax.plot.encoders, kind="lines")),
    "distribution": ("budget", fvax.plot.distribution),
    "fractions": ("budget", fvax.plot.fractions),
}


def results(d, n=2000):
    """Computed results for 8 groups of 4 features, so that only the figure is timed."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n, 32))
    groups = [f"group {j // 4}" for j in range(32)]
    layers = features @ rng.normal(size=(3, 32, d)) + 4 * rng.normal(size=(3, n, d))
    stacked = xr.DataArray(layers, dims=("layer", "sample", "latent"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fvax.FvaxWarning)
        return {
            "budget": fvax.decompose(layers[0], features, groups).compute(),
            "ladder": fvax.ladder(layers[0], features, groups, levels=(1, 2, 4)).compute(),
            "ceilings": fvax.ceilings(layers[0], features, groups, bins=2).compute(),
            "encoders": fvax.decompose(stacked, features, groups).compute(),
        }


def to_png(draw, ds):
    draw(ds).savefig(io.BytesIO(), format="png")


def main():
    harness.heading("Figures")
    wide, narrow = results(768), results(32)
    for name, (kind, draw) in FIGURES.items():
        ours, theirs = (
            harness.seconds(partial(to_png, draw, each[kind])) for each in (wide, narrow)
        )
        harness.costs(f"{name}, 768 directions", ours, "32 directions", theirs, floor=2)


if __name__ == "__main__":
    main()
