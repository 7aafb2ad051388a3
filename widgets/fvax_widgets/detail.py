"""Directions in detail, as HTML: their shares and how sure those are, features and ceilings."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from fvax import views
from fvax.results.declaring import Measure, twin
from fvax.results.leading import feature_weights, has_sign
from fvax.results.opening import declared, settings
from fvax.views.marks import interval_label
from fvax.views.pooling import MAX_GROUPS
from fvax.views.reading import coordinate
from fvax_widgets.markup import Form, notes, plain, share, swatch
from fvax_widgets.result import View

_FEATURES = 7
_SAME_VARIANCE = 1e-4
_UNSHOWN = {"coalition", "bootstrap", "latent"}
# A weight or a ceiling under this says nothing, and a ceiling must be twice its floor.
_NOTABLE = 0.01
_SHAPLEY = (
    "A Shapley share is a group's gain in R², averaged over the orders in which groups can enter."
)
_OTHER_LATENT = (
    "No ceilings: they are of another latent, or other rows or weights. Call fvax.ceilings with "
    "those of this result."
)


def details(
    view: View, at: np.ndarray, measure: Measure, ceilings: xr.Dataset | None
) -> dict[str, Any]:
    """The `Form` of these directions. `ceilings` is computed, and of the view's own encoder."""
    sheet = _Sheet(view, measure, at)
    form, own = sheet.form, sheet.own
    names, cards = [""], ""
    if "contribution" in own:
        facts = "held-out score " + form.slot(f"{x:.3f}" for x in own["score"])
        cards = sheet.contributions()
    else:
        live, names = own["variance_fraction"] > 0, view.names_of(at)
        facts = form.texts(["This direction has no variance to explain.", ""], live)
        if live.any():
            hidden = form.texts([" hidden", ""], live)
            facts += f"<span{hidden}>{sheet.facts()}</span>"
            cards = f"<div{hidden}>{sheet.shares()}{sheet.features()}{sheet.bounds(ceilings)}</div>"
    html = (
        _heading(form.slot(map(plain, sheet.labels)), form.slot(map(plain, names)), facts) + cards
    )
    return {"html": html, "columns": form.columns}


def overview(view: View, measure: Measure) -> str:
    """The same of the whole latent space, for when no direction is chosen."""
    hint = "Tap a bar or a row for its details."
    if "contribution" in view.ds.variables:
        return _heading("All targets", "", hint)
    return _heading("All directions", "", hint) + _Sheet(view, measure, None).shares()


def by_weight(ds: xr.Dataset) -> tuple[np.ndarray, np.ndarray | None]:
    """(direction, rank) the features of the groups that are on, and any Johnson weights."""
    weights = feature_weights(ds)
    size = np.nan_to_num(ds["correlation"].values ** 2 if weights is None else weights)
    on = np.flatnonzero(np.isin(ds["feature_group"].values, ds["group"].values))
    return on[np.argsort(-size[:, on], kind="stable")], weights


class _Sheet:
    """Arrays lead with the direction. Without `at`, the totals stand in for a single one."""

    def __init__(self, view: View, measure: Measure, at: np.ndarray | None) -> None:
        self.view, self.measure, self.at, self.form = view, measure, at, Form()
        self.table, held = declared(view.ds), view.ds.variables
        self.own: dict[str, np.ndarray] = {}
        for name, row in self.table.items():
            if at is None and row.total in held and "bootstrap" not in row.dims:
                self.own[name] = held[row.total].transpose(*self.table[row.total].dims).values[None]
            elif at is not None and name in held and "direction" in row.dims:
                rest = [dim for dim in row.dims if dim != "direction"]
                if _UNSHOWN.isdisjoint(rest):
                    self.own[name] = held[name].transpose("direction", *rest).values[at]
        self.labels = [] if at is None else held["direction"].values[at].astype(str).tolist()
        self.groups = coordinate(view.ds, "group")
        self.colors = [views.group_fill(own).color for own in coordinate(view.ds, "group_color")]

    def measured(self, name: str) -> np.ndarray | None:
        """In the measure that is shown or, if it has no such twin, in sample."""
        return self.own.get(twin(self.table, name, self.measure) or name, self.own.get(name))

    def facts(self) -> str:
        form, own = self.form, self.own
        facts = [f"{form.shares(own['variance_fraction'])} of all latent variance"]
        for name, words in (("r2", "R²"), ("r2_adj", "adjusted"), ("r2_cv", "held out")):
            facts += [f"{words} {form.shares(own[name])}"] if name in own else []
        if "r2_ci" in own:
            facts.append(f"population R² {self._range(own['r2_ci'])}")
        facts += [self._p(own["r2_p"])] if "r2_p" in own else []
        marked = ~own.get("well_separated", np.ones(1, bool)).astype(bool)
        if "overlap_with" in own:
            near = (f" · nearly coincides with {plain(name)}" for name in own["overlap_with"])
            mark = form.slot(text * bool(on) for text, on in zip(near, marked, strict=True))
        else:
            mark = form.texts(["", " · not well separated from a neighbour"], marked)
        return " · ".join(facts) + mark

    def shares(self) -> str:
        own, ends = self.own, [name for name in ("alone", "unique") if name in self.own]
        values, rows = self.own[twin(self.table, "share", self.measure) or "share"], []
        for group, pick in self._leading(values):
            under = self._range(pick(own["share_ci"])) if "share_ci" in own else ""
            cells = [self._name(self.groups, group, group), self._meter(pick(values), group, under)]
            for name in ends:
                tested = self._p(pick(own[f"{name}_p"])) if f"{name}_p" in own else ""
                cells.append(
                    f"{self.form.shares(pick(self.measured(name)))}<small>{tested}</small>"
                )
            rows.append(cells)
        fixed, subjects, r2 = map(self.measured, ("covariate_r2", "subject_r2", "r2"))
        assert r2 is not None
        others = [("noise", views.NOISE.color, "noise", 1 - r2)]
        if fixed is not None and settings(self.view.ds).get("covariates"):
            others.insert(0, ("covariates", views.COVARIATES.color, "covariates", fixed))
        if subjects is not None:
            others.append(("between subjects", views.NOISE.color, "noise", subjects))
        for label, color, kind, part in others:
            rows.append([swatch(color, kind) + label, self._bar(part, color), *[""] * len(ends)])
        titles = ["Group", f"Share, {self.measure}", *(name.capitalize() for name in ends)]
        return _card(titles, rows, self._how_sure(len(values.T), subjects is not None))

    def _how_sure(self, n_groups: int, subjects: bool) -> list[str]:
        ds, own = self.view.ds, self.own
        said = [_SHAPLEY, "Alone, it enters first; unique, last."]
        if "enters_after" in ds.variables and (ds.variables["enters_after"].values == 1).any():
            said[1] = "Alone, it enters as early as its nesting allows; unique, as late."
        if self.measure == "held-out":
            said.append("Those two are in sample.")
        if "alone_p" in own:
            said.append("p is how often chance alone would gain as much.")
        if "share_ci" in own:
            said.append(f"Under each share: the {interval_label(ds, 'share')}.")
        elif self.view.source == "replay":
            said.append("Intervals and p-values need every group on, or a refit.")
        elif not settings(ds).get("n_bootstrap"):
            said.append("For intervals, pass n_bootstrap=200.")
        if subjects:
            said.append("The part between subjects is in the noise, or in their own group.")
        if "share_se" in own:
            said.append(
                f"Shares are sampled, to within {2 * np.nanmax(own['share_se'], initial=0):.2%}."
            )
        if n_groups > MAX_GROUPS:
            said.append(f"These are the leading {MAX_GROUPS} of {n_groups:,} groups.")
        return said

    def features(self) -> str:
        own, form = self.own, self.form
        if "correlation" not in own:
            return ""
        ds = self.view.ds.drop_dims("coalition", errors="ignore").isel(direction=self.at)
        (order, weights), features = by_weight(ds), coordinate(ds, "feature")
        owner = np.array(
            [self.groups.index(g) if g in self.groups else 0 for g in ds["feature_group"].values]
        )
        bases, rows = settings(ds).get("bases", {}), []
        is_label = np.array([bases.get(name) == "one-hot" for name in features])
        curves = bool(bases) and ds.variables["level"].values > 1
        for feature in order.T[:_FEATURES]:
            pick = _picking(feature)
            r = pick(own.get("partial_correlation", own["correlation"]))
            words, cells = np.array([f"{x:+z.2f}" for x in r.tolist()], object), []
            if weights is not None:
                cells = [self._meter(pick(weights), owner[feature])]
                unsigned = (pick(weights) > _NOTABLE) & ~has_sign(r, pick(weights))
                words[unsigned] = "curved" if curves else "through others"
            words[np.isnan(r)] = np.where(
                is_label[feature], "by level", "curved" if bases else "n/a"
            )[np.isnan(r)]
            rows.append([self._name(features, feature, owner[feature]), *cells, form.slot(words)])
        said = ["Johnson weights are in sample, and do not sum to the Shapley shares."]
        if weights is None:
            said = ["By correlation: this view has no weights."]
        said += ["Correlations are net of the covariates."] * ("partial_correlation" in own)
        return _card(
            ["Leading feature", *["Weight"] * (weights is not None), "Correlation"], rows, said
        )

    def bounds(self, ceilings: xr.Dataset | None) -> str:
        if ceilings is None:
            return ""
        ceilings = ceilings.sel(direction=self.labels)
        # Every latent has a PC0, so the label alone does not show that it is the same one.
        variance = ceilings["variance_fraction"].values
        if not np.allclose(variance, self.own["variance_fraction"], _SAME_VARIANCE, equal_nan=True):
            return notes(_OTHER_LATENT)
        said = ["The most that any function of a group's labels could explain, in sample."]
        # The ceilings' own fit is a line through the raw numbers, whatever the level or the angles.
        own_fit = "alone" in self.own and not settings(self.view.ds).get("covariates")
        said += ["Alone is a linear fit here, without covariates."] * (not own_fit)
        rows = []
        for i, name in enumerate(self.groups):
            if name not in ceilings["group"] or np.isnan(ceilings["ceiling"].sel(group=name)).all():
                continue
            bound, color = ceilings.sel(group=name), self.colors[i]
            top, alone = (
                bound["ceiling"].values,
                self.own["alone"][:, i] if own_fit else bound["alone"].values,
            )
            real = top > np.fmax(2 * bound.get("null_ceiling", xr.DataArray(0)).values, _NOTABLE)
            attained = (
                share(a / b) if on else "nothing to attain"
                for a, b, on in zip(alone, top, real, strict=True)
            )
            cells = self.form.shares(alone), self._bar(top, color), self.form.slot(attained)
            rows.append([swatch(color) + plain(name), *cells])
        return (
            _card(["Ceiling of", "Alone", "Ceiling", "Attained"], rows[:MAX_GROUPS], said)
            if rows
            else ""
        )

    def contributions(self) -> str:
        own, rows = self.own, []
        for group, pick in self._leading(np.abs(own["contribution"])):
            values = pick(own["contribution"])
            text = self.form.slot(f"{x:z.3f}" for x in values.tolist())
            rows.append(
                [self._name(self.groups, group, group), self._meter(values, group, text=text)]
            )
            if "contribution_fold" in own:
                folds = pick(own["contribution_fold"].mT)
                spans = zip(folds.min(1).tolist(), folds.max(1).tolist(), strict=True)
                rows[-1].append(self.form.slot(f"{low:z.3f} to {high:z.3f}" for low, high in spans))
            rows[-1] += [self._p(pick(own["contribution_p"]))] if "contribution_p" in own else []
        titles = ["Group", "Contribution", *["Over folds"] * ("contribution_fold" in own)]
        said = ["A contribution is what a group adds, on held-out rows, to those before it."]
        if "contribution_p" in own:
            titles.append("How sure")
            said.append("p is how often chance alone would add as much, in a linear fit.")
        return _card(titles, rows, said)

    def _leading(self, values: np.ndarray) -> Iterable[tuple[np.ndarray, Any]]:
        """For each row of a card: each direction's group, and what picks its values."""
        top = np.sort(np.argsort(-values, kind="stable")[:, :MAX_GROUPS])
        return ((group, _picking(group)) for group in top.T)

    def _name(self, names: Sequence[str], at: np.ndarray, group: np.ndarray) -> str:
        used, place = np.unique(at, return_inverse=True)
        return swatch(self.form.texts(self.colors, group)) + self.form.texts(
            (plain(names[i]) for i in used), place
        )

    def _meter(self, values: np.ndarray, group: np.ndarray, under: str = "", text: str = "") -> str:
        return self._bar(values, self.form.texts(self.colors, group), under, text)

    def _bar(self, values: np.ndarray, color: str, under: str = "", text: str = "") -> str:
        """Its full length is 100%, whatever the values. Where there is no width, it has none."""
        width = self.form.shares(values)
        return (
            f'<div class="fvax-meter"><span>{text or width}</span>'
            f'<div><i style="width:{width};background:{color}"></i></div></div>'
            f"<small>{under}</small>"
        )

    def _range(self, bounds: np.ndarray) -> str:
        return self.form.slot(
            "n/a" if low != low else f"{100 * low:.1f} to {high:.1%}"
            for low, high in bounds.tolist()
        )

    def _p(self, values: np.ndarray) -> str:
        return self.form.slot(
            "p n/a" if p != p else "p &lt; 0.001" if p < 0.001 else f"p = {p:.{2 + (p < 0.01)}f}"
            for p in values.tolist()
        )


def _picking(at: np.ndarray) -> Any:
    """Takes one entry from each direction's."""
    return lambda values: values[np.arange(len(at)), at]


def _heading(label: str, name: str, facts: str) -> str:
    return (
        f'<div class="fvax-heading"><b>{label}</b><em>{name}</em></div>'
        f'<div class="fvax-facts">{facts}</div>'
    )


def _card(titles: Sequence[str], rows: Iterable[Sequence[str]], said: list[str]) -> str:
    head = "".join(f"<th>{title}</th>" for title in titles)
    body = "".join(
        "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>" for cells in rows
    )
    return f'<div class="fvax-card"><table><tr>{head}</tr>{body}</table>{notes(*said)}</div>'
