"""The two small drawings, as SVG that takes the page's colours: the ladder and the scatter."""

from html import escape

import numpy as np
from matplotlib.ticker import MaxNLocator

from fvax import views

_MOST_TICKS = 10
_LETTERS = 46  # across the axis


def _scale(values: np.ndarray, start: float, end: float, pad: float = 0) -> np.poly1d:
    """The linear map from the range of `values`, padded, to pixels."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = pad * (high - low) if high > low else 0.5
    slope = (end - start) / (high - low + 2 * margin)
    return np.poly1d([slope, start - slope * (low - margin)])


def _text(x: float, y: float, text: str, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" {extra}>{escape(text)}</text>'


def ladder_curve(curve: views.Ladder | None, level: int | None) -> str:
    """Rho against level, with a dot on the level in view."""
    if curve is None or not np.isfinite(curve.rho).all():
        return ""
    lines = {"in sample": curve.rho}
    if curve.rho_cv is not None and np.isfinite(curve.rho_cv).all():
        lines["held out"] = curve.rho_cv
    x = np.linspace(8, 122, len(curve.levels))
    y = _scale(np.concatenate(list(lines.values())).clip(-1), 30, 5)
    at, parts = curve.levels.tolist().index(level), []
    for row, (label, values) in enumerate(lines.items()):
        style = "fvax-second" if row else "fvax-first"
        points = " ".join(f"{a:.0f},{b:.1f}" for a, b in zip(x, y(values.clip(-1)), strict=True))
        parts.append(
            f'<g class="{style}"><polyline points="{points}"/>'
            f'<circle cx="{x[at]:.0f}" cy="{y(max(values[at], -1)):.1f}" r="3.5"/>'
            f"{_text(134, 13 + 14 * row, f'{label} {values[at]:.1%}', 'start')}</g>"
        )
    parts += [_text(a, 43, str(step)) for a, step in zip(x, curve.levels, strict=True)]
    parts.append(_text(134, 43, "higher levels fit curves", "start"))
    return (
        '<svg class="fvax-sketch fvax-curve" viewBox="0 0 255 45" width="255" height="45" '
        f'role="img" aria-label="Explained variance against level">{"".join(parts)}</svg>'
    )


def scatter(
    values: np.ndarray,
    scores: np.ndarray,
    levels: tuple[str, ...] | None,
    labels: tuple[str, str],
) -> str:
    """(row,) scores against a feature's (row,) values, which are codes if it has `levels`."""
    left, right, top, bottom = 48, 334, 8, 172
    if levels is None:
        low, high = values.min(), values.max()
        found = MaxNLocator(5).tick_values(low, high)
        ticks = {float(t): f"{t:.6g}" for t in found if low <= t <= high}
    else:
        short = views.shorten(levels, 9)
        step = -(
            -len(levels)
            // max(min(_LETTERS // (1 + max(map(len, short), default=1)), _MOST_TICKS), 1)
        )
        ticks = dict(list(enumerate(short))[:: step or 1])
        ticks |= {-1: "missing"} if (values < 0).any() else {}
        values = values + np.random.default_rng(0).uniform(-0.25, 0.25, len(values))
    x = _scale(np.append(values, list(ticks)), left, right, 0.02)
    y = _scale(scores, bottom, top, 0.04)
    parts = [_text(x(at), bottom + 14, text) for at, text in ticks.items()]
    for at in MaxNLocator(5).tick_values(scores.min(), scores.max()):
        if top <= y(at) <= bottom:
            parts.append(f'<path class="fvax-grid" d="M{left} {y(at):.0f}H{right}"/>')
            parts.append(_text(left - 6, y(at) + 4, f"{at:.4g}", "end"))
    dots = "".join(
        f'<circle cx="{a:.1f}" cy="{b:.1f}" r="2"/>'
        for a, b in zip(x(values), y(scores), strict=True)
    )
    feature, direction = views.shorten(labels, 24)
    parts += [
        dots,
        _text((left + right) / 2, bottom + 30, feature),
        _text(-(top + bottom) / 2, 12, f"{direction} score", extra='transform="rotate(-90)"'),
    ]
    drawn = "".join(parts)
    return (
        '<svg class="fvax-sketch fvax-scatter" viewBox="0 0 340 208" role="img" '
        f'aria-label="The score against the feature">{drawn}</svg>'
    )
