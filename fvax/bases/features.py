"""Turn a raw feature table into a bank that a linear fit can read."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fvax.bases.options import Capacity, Kinds, Mode, read_kinds
from fvax.bases.planning import build_spec, profile_table
from fvax.bases.spec import BankSpec
from fvax.exceptions import BasisWarning, warn_at_caller
from fvax.inputs import sample_size_warning
from fvax.inputs.read import read_features


def encode_features(
    raw: Any,
    *,
    categorical: Iterable[Any] | None = None,
    circular: Mapping[Any, Any] | Iterable[Any] | None = None,
    groups: Any = None,
) -> tuple[Any, dict[str, str]]:
    """Encode labels as indicators, and angles as a sine and a cosine. Numbers stay as they are.

    Parameters
    ----------
    raw
        The features, in any form that `fvax.decompose` takes.
    categorical
        Columns to read as labels, exactly as spelled, such as integer codes or tokens. Other text,
        category and boolean columns need not be named. The first level is the reference.
    circular
        Column -> period: a number, "degrees", "radians" or "axial" (180). A list of columns has
        its periods inferred. A column within ±360 whose name has the word "angle", "rotation" or
        "azimuth" is taken as an angle, with a `BasisWarning` that gives the period, unless it is
        mapped to False here.
    groups
        The groups of the raw columns, in any form that `fvax.decompose` takes. A column that is
        left out is a group of its own.

    Returns
    -------
    frame
        A pandas frame with the rows of `raw`; lazy if `raw` is. A missing number stays NaN, and a
        constant column is left out.
    feat_to_group
        The group of each column of `frame`.

    Examples
    --------
    >>> raw = {"grade": [1, 2, 3, 1], "tilt": [10, 170, 95, 40]}
    >>> frame, groups = encode_features(raw, categorical=["grade"], circular={"tilt": 180})
    >>> groups
    {'grade=2': 'grade', 'grade=3': 'grade', 'tilt_sin': 'tilt', 'tilt_cos': 'tilt'}
    """
    kinds = read_kinds(categorical, circular, None, None)
    frame, feat_to_group, _, _ = _build(raw, groups, kinds, Capacity())
    return frame, feat_to_group


def expand_features(
    raw: Any,
    *,
    mode: Mode = "auto",
    spline_df: int = 4,
    harmonics: int = 1,
    interactions: Iterable[tuple[Any, Any]] | None = None,
    hurdle: Iterable[Any] | None = None,
    categorical: Iterable[Any] | None = None,
    circular: Mapping[Any, Any] | Iterable[Any] | None = None,
    groups: Any = None,
) -> tuple[Any, dict[str, str], BankSpec]:
    """Give each feature a basis, so that a linear fit can follow curves and joint effects.

    Parameters
    ----------
    raw, categorical, circular, groups
        As in `encode_features`.
    mode
        "auto" gives angles a Fourier basis and other numbers a B-spline. "spline" and "circular"
        force one basis on all numbers, and warn about the columns that it does not suit.
    spline_df
        Columns per spline; 1 is the raw column. The degree is `min(3, spline_df)`.
    harmonics
        Sine and cosine pairs per angle.
    interactions
        Pairs of columns. Each adds a group, "a x b", that holds only what is joint.
    hurdle
        Zero-inflated columns. Each gets an on/off indicator, and a spline on its non-zero values.

    Returns
    -------
    frame, feat_to_group
        As in `encode_features`.
    spec
        Prints each column's basis and width. `spec.transform(new_rows)` builds the same bank for
        other data.

    References
    ----------
    Rich, Kang, Perona and Pachter. *Naming the Directions of a Latent Space.*

    Examples
    --------
    >>> x, y = np.random.default_rng(0).uniform(size=(2, 200))
    >>> frame, groups, spec = expand_features(
    ...     {"x": x, "y": y}, spline_df=3, interactions=[("x", "y")]
    ... )
    >>> spec.to_frame()["width_given"].to_dict()
    {'x': 3, 'y': 3, 'x x y': 9}
    """
    capacity = Capacity(mode, spline_df, harmonics, expanded=True)
    kinds = read_kinds(categorical, circular, hurdle, interactions)
    frame, feat_to_group, spec, n = _build(raw, groups, kinds, capacity)
    if warning := sample_size_warning(n, len(spec.columns)):
        warn_at_caller(warning)
    return frame, feat_to_group, spec


def _build(
    raw: Any, groups: Any, kinds: Kinds, capacity: Capacity
) -> tuple[Any, dict[str, str], BankSpec, int]:
    """The frame, its groups, its spec and its number of rows."""
    loaded, names, group_of = read_features(raw, groups, kinds.categorical)
    table = loaded.tables["features"]
    profile = profile_table(table, names, group_of, kinds)
    spec, notes = build_spec(profile, capacity)
    for warning in (*loaded.warnings, *map(BasisWarning, (*profile.notes, *notes))):
        warn_at_caller(warning)
    frame = spec.frame_of(table.values, table.index, like=raw)
    # A mapping's order sets the order of the groups in a result.
    member = profile.group_of[spec.origin]
    order = np.argsort(member, kind="stable")
    feat_to_group = {spec.columns[j]: profile.groups[member[j]] for j in order}
    return frame, feat_to_group, spec, table.values.shape[0]
