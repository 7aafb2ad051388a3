"""The way in: an explorer of a result, or of the data themselves."""

from typing import Any

import xarray as xr

from fvax_widgets.data import Data
from fvax_widgets.explorer import Explorer
from fvax_widgets.state import State


def explore(
    source: Any,
    raw_features: Any = None,
    groups: Any = None,
    *,
    samples: Any = None,
    **options: Any,
) -> Explorer:
    """Explore a result in a notebook: `explore(ds)` or `explore(latent, raw_features, groups)`.

    The call returns at once, and a lazy result fills in from the background.

    Parameters
    ----------
    source : Dataset, or table or array of latent codes
        A result of `decompose`, `ladder` or `contributions`, fresh or reopened. Or the codes: the
        explorer then fits a ladder, refits when a group is switched off, and adds ceilings and a
        scatter to each direction's details.
    raw_features, groups
        As in `fvax.ladder`. With a result, `groups` lists those that start switched on.
    samples : images or texts, optional
        With data: one for each row, as a list, a Series or an array. A chosen direction then shows
        them from low to high.
    **options
        The first value of any trait of `Explorer`, such as `scree=True`. With a result, also
        `ceilings=`, from `fvax.ceilings` on the same latent. With data, also the options of
        `fvax.ladder`, and `bins` and `unlabeled` of `fvax.ceilings`. Unless `levels` is given,
        levels too wide for the sample are left out.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> import fvax
    >>> explorer = fvax.explore(fvax.decompose(*fvax.datasets.digits()))
    >>> explorer.groups = ["size", "label"]
    >>> explorer.selection().group.values.tolist()
    ['size', 'label']
    >>> explorer.close()
    """
    if raw_features is None:
        if not isinstance(source, xr.Dataset):
            raise TypeError(
                f"Got a {type(source).__name__} and no features. Call fvax.explore(ds) with a "
                "result, or fvax.explore(latent, raw_features, groups) with data."
            )
        if samples is not None:
            raise TypeError(
                "A result holds no rows to put the samples in order. Call "
                "fvax.explore(latent, raw_features, groups, samples=...)."
            )
        return Explorer(source, **options, **({} if groups is None else {"groups": groups}))
    if isinstance(source, xr.Dataset) and "fvax_schema" in source.attrs:
        raise TypeError(
            "Got both a result and features. Call fvax.explore(ds), or "
            "fvax.explore(latent, raw_features, groups)."
        )
    traits = (name for name in State.class_trait_names() if name != "directions")
    state = {name: options.pop(name) for name in traits if name in options}
    return Explorer(Data(source, raw_features, groups, samples=samples, **options), **state)
