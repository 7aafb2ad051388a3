"""Small data with a known structure, and ways to read an explorer without a browser."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd

import fvax

HOSTILE = ["<img src=x onerror=window.broken=1>", "</script>", "$$x$$", "a}b", "@{x}"]


def data(n=400, d=4):
    """Correlated groups, so that dropping one changes the shares of the others."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 4)) + 0.7 * rng.normal(size=(n, 1))
    kind = rng.integers(3, size=n)
    features = pd.DataFrame(x, columns=["area", "depth", "hue", "gloss"])
    features["kind"] = np.array(["cube", "ball", "cone"])[kind]
    signal = np.column_stack([x, x[:, 0] ** 2, kind == 1])
    latent = signal @ rng.normal(size=(6, d)) + rng.normal(size=(n, d))
    groups = {"size": ["area", "depth"], "colour": ["hue", "gloss"], "shape": ["kind"]}
    return latent, features, groups


def refit(kept, level=1, **options):
    """A fit from scratch that never sees the other groups."""
    latent, features, groups = data()
    groups = {name: groups[name] for name in kept}
    columns = [column for own in groups.values() for column in own]
    ds = fvax.ladder(latent, features[columns], groups, levels=[level], **options)
    return ds.sel(level=level).compute()


def many(d=500, n=300):
    """Targets that three groups explain to very different degrees. The last is all "rare"."""
    rng = np.random.default_rng(2)
    x = pd.DataFrame(rng.normal(size=(n, 3)), columns=["common", "weak", "rare"])
    slopes = rng.normal(size=(3, d)) * [[2], [0.2], [0]]
    slopes[:, -1] = [0, 0, 0.6]
    names = [f"spectral_centroid_band_{i:03}_mean" for i in range(d)]
    return pd.DataFrame(x.values @ slopes + rng.normal(size=(n, d)), columns=names), x


def hostile():
    """A result whose groups, features and directions all have hostile names."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(300, 5))
    latent = pd.DataFrame(2 * x + rng.normal(size=(300, 5)), columns=HOSTILE)
    return fvax.decompose(latent, pd.DataFrame(x, columns=HOSTILE), directions="axes").compute()


def scene(explorer):
    return json.loads(explorer._chart.scene)


def in_view(explorer):
    """The labels of the bars, as the figure for a paper has them."""
    return [own.get_text().split()[0] for own in explorer.figure().axes[0].get_xticklabels()]


def drawn(explorer, label):
    (segment,) = (s for s in scene(explorer)["bars"]["segments"] if s["label"] == label)
    return np.array(segment["value"], float)


def text(explorer, panel):
    return unescape(re.sub("<[^>]*>", " ", explorer._panels[panel].value))


def labels_of_controls(explorer):
    def walk(widget):
        if widget.layout.display == "none":
            return
        yield widget
        for child in getattr(widget, "children", ()):
            yield from walk(child)

    values = (getattr(widget, "value", "") for widget in walk(explorer._controls.box))
    return set(re.findall('fvax-label">(.*?)<', " ".join(map(str, values))))
