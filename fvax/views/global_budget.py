"""The budget of the whole latent space, as plot data."""

import numpy as np
import xarray as xr

from fvax.results.declaring import Measure
from fvax.results.opening import open_result
from fvax.views.bars import Bars, stack
from fvax.views.colors import group_fill
from fvax.views.marks import blank_notes, interval_label, interval_notes, order_notes
from fvax.views.measures import NullLine, check_shares, floor_notes, may_draw_floor, noise_floor
from fvax.views.pooling import MAX_GROUPS, leading
from fvax.views.reading import Select, encoder_dims, read


def open_dim(ds: xr.Dataset, level: int | None, select: Select) -> str | None:
    """The first encoder dimension that is not chosen, or else `level` if that is not."""
    dims = [*encoder_dims(ds), *(["level"] if "level" in ds.dims and level is None else [])]
    return next((dim for dim in dims if dim not in (select or {})), None)


def global_budget(
    ds: xr.Dataset,
    *,
    measure: Measure = "in-sample",
    null_line: NullLine = "auto",
    intervals: bool = True,
    max_groups: int | None = MAX_GROUPS,
    along: str | None = None,
    level: int | None = None,
    select: Select = None,
) -> Bars:
    """One bar, or one for each encoder or level that `select` and `level` leave open.

    The options are those of `fvax.plot.global_budget`.
    """
    ds = open_result(ds, "budget", "ladder")
    check_shares(ds, measure, "global_share")
    if along is None:
        along = open_dim(ds, level, select)
    elif along not in ds.dims or along not in ("level", *encoder_dims(ds)):
        raise ValueError(
            f"along is {along!r}, which is neither the level of a ladder nor an encoder "
            f"dimension of this result (it has {list(encoder_dims(ds))}). Pass one of those."
        )
    optional = {
        "null_r2": may_draw_floor(null_line, measure),
        "enters_after": True,
        "rho_ci": intervals,
        "global_share_ci": intervals,
    }
    names = "global_share", "rho", "covariate_rho"
    reading = read(ds, names, optional, measure=measure, level=level, select=select, along=along)
    arrays = {name: values if along else values[None] for name, values in reading.arrays.items()}
    share, total = arrays["global_share"], arrays["rho"]

    colors = reading.labels("group_color")
    shown = leading(np.nansum(np.abs(share), axis=0), max_groups, "max_groups")
    segments, stack_notes = stack(
        "group",
        reading.labels("group"),
        share,
        shown,
        [group_fill(colors[i]) for i in shown],
        covariates=arrays["covariate_rho"],
        total=total,
        intervals=arrays.get("global_share_ci"),
    )
    return Bars(
        labels=tuple(map(str, reading.labels(along))) if along else ("all directions",),
        index=np.arange(len(total)),
        variance=None,
        marked=np.zeros(len(total), bool),
        segments=segments,
        total=total,
        interval=arrays.get("rho_ci"),
        interval_label=interval_label(ds, "rho"),
        floor=noise_floor(null_line, arrays.get("null_r2"), len(total)),
        scree=None,
        caption=reading.caption,
        x_label=along or "",
        y_label=f"Share of all latent variance ({measure})",
        notes=(
            *stack_notes,
            *order_notes(reading),
            *blank_notes(total, None, measure),
            *interval_notes(arrays.get("rho_ci")),
            *floor_notes(null_line, measure, arrays.get("null_r2")),
        ),
    ).noting_the_wild()
