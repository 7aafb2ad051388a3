"""One direction in detail, as HTML: its name, its shares, its features and its ceilings."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
import xarray as xr

from fvax import views
from fvax.results.leading import feature_weights
from fvax.results.opening import settings
from fvax.views.pooling import MAX_GROUPS, leading
from fvax.views.reading import coordinate
from fvax_widgets import sketches
from fvax_widgets.computations import Computations
from fvax_widgets.panels import share, swatch
from fvax_widgets.result import View
from fvax_widgets.scene import direction_names

_FEATURES = 7
_SAME_VARIANCE = 1e-4
_OTHER_LATENT = (
    '<div class="fvax-notes">No ceilings: they are of another latent, or other rows or weights. '
    "Call fvax.ceilings with those of this result.</div>"
)


def detail(view: View, direction: str, ceilings: xr.Dataset | None) -> str:
    """`ceilings` is computed, and of the view's own encoder."""
    at = coordinate(view.ds, "direction").index(direction)
    own = {
        str(name): variable.isel(direction=at).values
        for name, variable in view.ds.variables.items()
        if "direction" in variable.dims and "coalition" not in variable.dims
    }
    if (
        "correlation" in own
        and (weights := feature_weights(view.ds.isel(direction=[at]))) is not None
    ):
        own["johnson"] = weights[0]
    fills = (views.group_fill(color).color for color in coordinate(view.ds, "group_color"))
    colors = dict(zip(coordinate(view.ds, "group"), fills, strict=True))
    if "contribution" in own:
        name, facts = "", [f"score {own['score']:.3f}"]
        cards = [_contributions(view.ds.isel(direction=at), colors)]
    elif not own["variance_fraction"] > 0:
        name, facts, cards = "", ["This direction has no variance to explain."], []
    else:
        (name,), facts = direction_names(view, [at]), _facts(own)
        cards = [_shares(view.ds, own, colors), _features(view.ds, own, colors)]
        if ceilings is not None:
            bounds = views.ceilings(ceilings, direction=direction)
            # Every latent has a PC0, so the label alone does not show that it is the same one.
            variance = ceilings["variance_fraction"].sel(direction=direction).item()
            same = np.isclose(variance, own["variance_fraction"], rtol=_SAME_VARIANCE)
            cards.append(_ceilings(bounds, view.ds, own, colors) if same else _OTHER_LATENT)
    return (
        f'<div class="fvax-heading"><b>{escape(direction)}</b><em>{escape(name)}</em></div>'
        f'<div class="fvax-facts">{" · ".join(facts)}</div>'
        f'<div class="fvax-cards">{"".join(cards)}</div>'
    )


def scatter(work: Computations, view: View | None) -> str:
    """The chosen direction's score against a feature, once rows have been sampled."""
    rows, state = work.rows, work.state
    if view is None or rows is None or state.direction is None:
        return ""
    ds = view.ds.sel(direction=state.direction)
    own = {"correlation": ds["correlation"].values}
    if (weights := feature_weights(view.ds.sel(direction=[state.direction]))) is not None:
        own["johnson"] = weights[0]
    ranked = ds["feature"].values[_by_weight(ds, own)]
    feature = state.feature or next(f for f in (*ranked, *rows.features) if f in rows.features)
    latent = rows.latent[tuple(work.result.places(state.encoder).values())]
    if "loading" in ds.variables:
        scores = (latent - latent.mean(0)) @ ds["loading"].values
    else:
        scores = latent[:, work.result.directions.index(state.direction)]
    if not np.isfinite(scores).all():
        return ""
    labels = feature, state.direction
    drawn = sketches.scatter(rows.features[feature], scores, rows.levels.get(feature), labels)
    sampled = f"A random {len(scores):,} of {rows.of:,} rows." * (len(scores) < rows.of)
    return f'{drawn}<div class="fvax-notes">{sampled}</div>'


def _by_weight(ds: xr.Dataset, own: dict[str, np.ndarray]) -> np.ndarray:
    weight = own["johnson"] if "johnson" in own else own["correlation"] ** 2
    order = np.argsort(-weight, kind="stable")
    return order[np.isin(ds["feature_group"].values[order], ds["group"].values)]


def _facts(own: dict[str, np.ndarray]) -> list[str]:
    facts = [f"{share(own['variance_fraction'].item())} of all latent variance"]
    for name, words in (("r2", "R²"), ("r2_adj", "adjusted"), ("r2_cv", "held out")):
        facts += [f"{words} {share(own[name].item())}"] if name in own else []
    if "r2_ci" in own and np.isfinite(own["r2_ci"]).all():
        facts.append(f"population R² {' to '.join(map(share, own['r2_ci']))}")
    if "share_se" in own:
        facts.append(f"shares sampled, standard error up to {own['share_se'].max():.2%}")
    if not own.get("well_separated", True):
        near = own.get("overlap_with")
        words = "not well separated from a neighbour"
        facts.append(
            f"{views.MARK} {f'nearly coincides with {escape(str(near))}' if near else words}"
        )
    return facts


def _shares(ds: xr.Dataset, own: dict[str, np.ndarray], colors: dict[str, str]) -> str:
    titles = {"alone": "Alone", "share": "Shapley", "unique": "Unique"}
    held = [name for name in titles if name in own]
    scale = max(np.nan_to_num(own[name]).max() for name in held)
    groups, shown = list(colors), leading(own["share"], MAX_GROUPS, "groups")
    rows = (
        (
            groups[i],
            colors[groups[i]],
            [_bar(own[name][i], scale, colors[groups[i]]) for name in held],
        )
        for i in shown
    )
    note = "In sample. Alone: the group enters first. Unique: it enters last."
    if "enters_after" in ds.variables and (ds.variables["enters_after"] == 1).any():
        note = "In sample. Alone: the group enters as early as the order allows. Unique: as late."
    note += f" The leading {len(shown)} of {len(groups):,} groups." * (len(shown) < len(groups))
    return _card("Group", [titles[name] for name in held], rows, note)


def _features(ds: xr.Dataset, own: dict[str, np.ndarray], colors: dict[str, str]) -> str:
    if "correlation" not in own:
        return ""
    features, owners = coordinate(ds, "feature"), coordinate(ds, "feature_group")
    weighed, rows = "johnson" in own, []
    partial = "partial_correlation" in own
    for i in _by_weight(ds, own)[:_FEATURES]:
        color, r = colors[owners[i]], own["partial_correlation" if partial else "correlation"][i]
        cells = [_bar(own["johnson"][i], own["johnson"].max(), color)] if weighed else []
        rows.append((features[i], color, [*cells, "no sign" if np.isnan(r) else f"{r:+.2f}"]))
    note = "Johnson weights, which do not sum to the Shapley shares."
    if not weighed:
        note = "By correlation: weights need a refit."
    note += " Correlations are net of the covariates." * partial
    return _card("Leading feature", ["Weight"] * weighed + ["Correlation"], rows, note)


def _ceilings(
    bounds: views.Ceilings, ds: xr.Dataset, own: dict[str, np.ndarray], colors: dict[str, str]
) -> str:
    note = "The most that any function of a group's labels could explain, in sample."
    # The ceilings' own fit is a line through the raw numbers, whatever the level or the angles.
    if "alone" in own and not settings(ds).get("covariates"):
        alone = dict(zip(colors, own["alone"], strict=True))
    else:
        alone = dict(zip(bounds.groups, bounds.alone, strict=True))
        note += " Alone is a linear fit here, without covariates."
    rows = []
    for group, top in zip(bounds.groups, bounds.ceiling, strict=True):
        if group in colors and np.isfinite(top):
            bars = [_bar(x, 1, colors[group]) for x in (alone[group], top)]
            attained = alone[group] / top if top > 0 else np.nan
            rows.append((group, colors[group], [*bars, share(attained)]))
    return _card("Ceiling of", ["Alone", "Ceiling", "Attained"], rows, note) if rows else ""


def _contributions(ds: xr.Dataset, colors: dict[str, str]) -> str:
    values, groups = ds["contribution"].values, list(colors)
    scale, rows = np.nan_to_num(values).max(), []
    by_fold = "contribution_fold" in ds.variables
    for i in leading(np.abs(values), MAX_GROUPS, "groups"):
        cells = [_bar(values[i], scale, colors[groups[i]], f"{values[i]:.3f}")]
        if by_fold:
            folds = ds["contribution_fold"].isel(group=i).values
            cells.append(f"{folds.min():.3f} to {folds.max():.3f}")
        rows.append((groups[i], colors[groups[i]], cells))
    return _card("Group", ["Contribution"] + ["Over folds"] * by_fold, rows, "")


def _bar(value: float, scale: float, color: str, text: str = "") -> str:
    width = 100 * value / scale if value > 0 and scale > 0 else 0
    return (
        f'<div class="fvax-meter"><span>{text or share(value)}</span>'
        f'<div><i style="width:{width:.0f}%;background:{color}"></i></div></div>'
    )


def _card(
    first: str, titles: Sequence[str], rows: Iterable[tuple[str, str, list[str]]], note: str
) -> str:
    head = "".join(f"<th>{title}</th>" for title in (first, *titles))
    body = "".join(
        f'<tr><td title="{escape(name)}">{swatch(color)}{escape(name)}</td>'
        + "".join(f"<td>{cell}</td>" for cell in cells)
        + "</tr>"
        for name, color, cells in rows
    )
    return f'<div><table><tr>{head}</tr>{body}</table><div class="fvax-notes">{note}</div></div>'
