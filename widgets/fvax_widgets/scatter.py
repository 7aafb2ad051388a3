"""The chosen direction's score against a feature, and the row behind a point of it."""

import numpy as np

from fvax.results.transforms import transform
from fvax_widgets import sketches
from fvax_widgets.computations import Computations
from fvax_widgets.detail import by_weight
from fvax_widgets.markup import notes, plain
from fvax_widgets.result import View


def scatter(work: Computations, view: View | None) -> str:
    """Empty until rows have been sampled."""
    rows, state = work.rows, work.state
    if view is None or rows is None or state.direction is None:
        return ""
    ds = view.ds.drop_dims("coalition").sel(direction=[state.direction])
    ranked = ds["feature"].values[by_weight(ds)[0][0]]
    feature = state.feature or next(f for f in (*ranked, *rows.features) if f in rows.features)
    latent = rows.latent[tuple(work.result.places(state.encoder).values())]
    if not np.isfinite(scores := transform(ds, latent).values[:, 0]).all():
        return ""
    labels = feature, state.direction
    drawn = sketches.scatter(rows.features[feature], scores, rows.levels.get(feature), labels)
    sampled = f"A random {len(scores):,} of {rows.of:,} rows." * (len(scores) < rows.of)
    return drawn + notes(sampled, "Point at one to see its row.")


def point(work: Computations, at: int) -> str:
    if work.rows is None or work.fit is None:
        return ""
    samples = work.fit.data.samples
    sample = samples.drawn([work.rows.places[at]])[0] if samples else ""
    caption = f"<figcaption>Row {plain(work.rows.labels[at])}</figcaption>"
    return f'<figure class="fvax-point">{sample}{caption}</figure>'
