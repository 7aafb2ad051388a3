"""Write variables.md from the schema table: `python docs/write_variables.py`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import fvax
from fvax.results.variables import SCHEMA, VARIABLES

PAGE = """\
<!-- Written by docs/write_variables.py from fvax/results/variables.py. Edit those. -->

# Variables

These are the contents of a result of schema {schema}. Each variable's meaning is its `long_name`.
If the latent array has further dimensions, such as `layer`, they come first in every variable that
depends on the codes.

Text and booleans are coordinates, so that `where`, `round` and `mean` work on a result. They are
read like any variable, as `ds.resampling_unit`, and are computed along with the variables that they
label.

## decompose and ladder

[Reading a budget](budget.md) explains these. A [ladder](ladder.md) adds a leading `level`
dimension, and its `feature` dimension holds the source columns and the interaction pairs.

{budget}

## ceilings

{ceilings}

## contributions

{contributions}

## Coordinates

| Coordinate | Dimensions | Meaning |
|---|---|---|
| `direction` | | `PC0`, `PC1`, ... by falling variance; the targets; or [others](directions.md) |
| `latent` | | the latent columns |
| `group` | | the groups, in the order given |
| `earlier_group` | | the groups again, for `enters_after` |
| `group_color` | group | the group's place in the palette, which it keeps when others are dropped |
| `group_key` | group | the name that the group was fitted under, which survives a renaming |
| `feature` | | numbers, and the levels of labels; the source columns in a ladder and in ceilings |
| `feature_key` | feature | the same for a feature |
| `feature_group` | feature | the `group_key` of the group that a feature is in |
| `feature_level` | feature | the level of a label that a feature indicates, or an empty text |
| `feature_source` | feature | the column that a feature was encoded from |
| `covariate` | | the same for the covariates; one empty text if there are none |
| `encoded_table` | | `features` and `covariates`, for `predict` |
| `group_component` | | a column or a level of a group, or a mixture of them, for `erase` |
| `term` | | in a ladder, the unexpanded columns and every level of its labels |
| `term_feature` | term | the `feature_key` of the source that it comes from |
| `term_level` | term | the level that it indicates, or an empty text |
| `column` | | the encoded columns, by position; a ladder pads them to its widest level |
| `other_column` | | the same again |
| `coalition` | | the number of a set of groups |
| `member` | coalition, group | whether the group is in the set |
| `finding` | | what [the rows are inspected for](inputs.md#what-the-rows-are-inspected-for) |
| `fold` | | the fold's number |
| `bootstrap` | | the replicate's number |
| `ci_bound` | | `lower` and `upper` |
| `level` | | the level of a ladder |

Look a `coalition` up in `member`. A large result holds only the empty, single, all-but-one and full
sets. The variables along `column` give `fvax.names` its Johnson weights once a group is dropped.

## Attributes

| Attribute | Meaning |
|---|---|
| `fvax_schema` | The version of this layout. fvax refuses a newer one than its own. |
| `fvax_version` | The version of fvax that made the result. |
| `fvax_kind` | {kinds} |
| `fvax_settings` | The options of the call, as a JSON string. |

`ds.to_netcdf(...)` and `ds.to_zarr(...)` keep all of this. Zarr comes with the `cluster` extra.
"""

# For options whose value in the trial call is only one of several that would do.
WORDS = {
    "n_bootstrap": "`n_bootstrap`",
    "covariates": "`covariates`",
    "shapley": "sampled shares",
    "categorical": "labels",
    "subjects": "`subjects`",
}


def table(kind: str, analysis: Callable, *options: dict) -> str:
    """One kind's variables. Calls with each of the `options` tell which ones they add or remove."""
    latent, features = np.random.default_rng(0).integers(2, size=(2, 200, 2))
    default = set(analysis(latent, features).variables)
    needs = {}
    for option in options:
        ((key, value),) = option.items()
        found = set(analysis(latent, features, **option).variables)
        written = WORDS.get(key, f"`{key}={value!r}`".replace("'", '"'))
        needs |= dict.fromkeys(found - default, f"only with {written}")
        needs |= dict.fromkeys(default - found, f"not with {written}")
    rows = ["| Variable | Dimensions | Meaning |", "|---|---|---|"]
    for name, variable in VARIABLES[kind].items():
        meaning = variable.long_name + (f" ({needs[name]})" if name in needs else "")
        meaning += "; a coordinate" if variable.coordinate else ""
        rows.append(f"| `{name}` | {', '.join(variable.dims)} | {meaning} |")
    return "\n".join(rows)


def page() -> str:
    axes = {"directions": "axes"}
    covariates = {"covariates": np.linspace(0, 1, 200)}
    extras = (
        covariates,
        {"cv_shares": True},
        {"n_bootstrap": 20},
        {"shapley": "sampled"},
        {"categorical": [0]},
        {"subjects": np.arange(200) // 4},
        {"directions": "aligned"},
    )
    return PAGE.format(
        schema=SCHEMA,
        kinds="One of " + ", ".join(f"`{kind}`" for kind in VARIABLES) + ".",
        budget=table("budget", fvax.decompose, axes, *extras),
        ceilings=table("ceilings", fvax.ceilings, axes),
        contributions=table("contributions", fvax.contributions, {"method": "permute_below"}),
    )


if __name__ == "__main__":
    Path(__file__).with_name("variables.md").write_text(page(), encoding="utf-8")
