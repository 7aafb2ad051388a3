"""Merge the partial results of a scan that is made at the call, before any graph exists."""

from collections.abc import Callable
from typing import Any

import dask

_FAN_IN = 8


def merge_delayed(merge: Callable[..., Any], parts: list[Any]) -> Any:
    """One delayed value from many, a few neighbours at a time, so that memory stays bounded."""
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [dask.delayed(merge)(*parts[i : i + _FAN_IN]) for i in starts]
    return parts[0]
