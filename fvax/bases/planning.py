"""Choose a basis for each raw column, at any capacity, from one survey of the table."""

from dataclasses import dataclass

import numpy as np

from fvax.bases.angles import describe_period, fit_fourier, infer_period, is_angle_name
from fvax.bases.basis import Basis, Coded, Constant, Hurdle, OneHot
from fvax.bases.interactions import fit_joint
from fvax.bases.options import Capacity, Kinds
from fvax.bases.spec import BankSpec, Term
from fvax.bases.splines import fit_spline
from fvax.bases.survey import Survey, spare_dimensions, survey
from fvax.inputs import Matrix, Table
from fvax.inputs.limits import check_width
from fvax.inputs.names import listing, positions, repeated
from fvax.inputs.onehot import check_distinct, indicators

_MOST_NAMED = 20


@dataclass(frozen=True)
class Profile:
    """What is known of a raw table before a capacity is chosen. Columns go by position."""

    table: Table
    seen: Survey
    sources: tuple[str, ...]  # the raw columns, then the pairs
    groups: tuple[str, ...]  # the user's, then one for each pair
    group_of: np.ndarray  # (source,)
    periods: dict[int, float]
    hurdles: frozenset[int]
    pairs: tuple[tuple[int, int], ...]
    notes: tuple[str, ...]  # what was inferred


def profile_table(
    table: Table,
    groups: tuple[str, ...],
    group_of: np.ndarray,
    kinds: Kinds,
    weights: Matrix | None = None,
) -> Profile:
    """Check the named columns, survey the table once, and settle which columns are angles."""
    columns = table.columns
    declared = _numeric(table, tuple(kinds.periods), "circular")
    hurdles = frozenset(_numeric(table, kinds.hurdle, "hurdle"))
    not_angles = positions(kinds.not_angles, columns, "circular")
    ends = positions([name for pair in kinds.pairs for name in pair], columns, "interactions")
    joint = tuple(f"{left} x {right}" for left, right in kinds.pairs)
    if twice := repeated(columns + joint) or repeated(groups + joint):
        raise ValueError(
            f"Names clash: the interaction {twice[0]!r} has the name of another column or group. "
            "Rename that one."
        )
    seen = survey(table.values, sorted(set(ends)), weights)

    periods, inferred = {}, {}
    for j, name in enumerate(columns):
        is_free = j not in table.levels and j not in hurdles and j not in not_angles
        if given := kinds.periods.get(name):
            periods[j] = given
        elif j in declared or (is_free and is_angle_name(name)):
            if period := infer_period(name, seen.distinct[j]):
                periods[j] = inferred[name] = period
            elif j in declared:
                raise ValueError(
                    f"Column {name!r} goes beyond ±360, so its period cannot be inferred. Give "
                    f"it, as in circular={{{name!r}: 360}}."
                )
    return Profile(
        table,
        seen,
        columns + joint,
        groups + joint,
        np.concatenate([group_of, len(groups) + np.arange(len(joint))]),
        periods,
        hurdles,
        tuple(zip(ends[::2], ends[1::2], strict=True)),
        (_angles_note(inferred),) if inferred else (),
    )


def build_spec(
    profile: Profile, capacity: Capacity, coded: tuple[int, ...] = ()
) -> tuple[BankSpec, list[str]]:
    """The bank at one capacity, and what the user should be told about it."""
    n_raw = len(profile.table.columns)
    pairs = profile.pairs if capacity.expanded else ()
    choices = [("coded", 0) if j in coded else _choose(profile, j, capacity) for j in range(n_raw)]
    asked = [width for _, width in choices]
    room = [int(min(asked[j], spare_dimensions(profile.seen.distinct[j]))) for j in range(n_raw)]
    most = room + [room[i] * room[j] for i, j in pairs]
    check_width(sum(most), profile.sources, most)

    bases = [_fit(profile, j, kind, room[j], capacity) for j, (kind, _) in enumerate(choices)]
    group = [profile.groups[g] for g in profile.group_of]
    terms = [Term(profile.sources[j], group[j], bases[j], asked[j], (j,)) for j in range(n_raw)]
    for k, (i, j) in enumerate(pairs, n_raw):
        rows = profile.seen.paired
        joint = fit_joint(bases[i], bases[j], rows[i], rows[j], profile.seen.weights)
        terms.append(Term(profile.sources[k], group[k], joint, asked[i] * asked[j], (i, j)))

    spec = BankSpec(tuple(terms), profile.table.levels)
    if not (spec.columns or coded):
        raise ValueError(
            f"Every feature is constant or empty ({listing(profile.sources)}), so the bank would "
            "have no columns. Pass features that vary."
        )
    check_distinct(spec.columns, [profile.sources[k] for k in spec.origin])
    kinds = [kind for kind, _ in choices]
    return spec, _mode_notes(profile, kinds) + _width_notes(terms)


def _numeric(table: Table, names: tuple[str, ...], option: str) -> list[int]:
    found = positions(names, table.columns, option)
    if labels := [table.columns[j] for j in found if j in table.levels]:
        raise ValueError(
            f"{option} needs columns of numbers, but {listing(labels)} holds labels. Convert with "
            f"pd.to_numeric, or take it out of {option}."
        )
    return found


def _choose(profile: Profile, j: int, capacity: Capacity) -> tuple[str, int]:
    """The kind of basis for column j, and the width that it asks for."""
    if levels := profile.table.levels.get(j):
        return "one-hot", levels.count - 1
    if j in profile.hurdles and capacity.expanded:
        return "hurdle", 1 + capacity.spline_df
    # Wrapping a two-valued column would make its two values one.
    forced = capacity.mode == "circular" and len(profile.seen.distinct[j]) > 2
    if forced or (j in profile.periods and capacity.mode != "spline"):
        return "circular", 2 * capacity.harmonics
    return "spline", capacity.spline_df


def _fit(profile: Profile, j: int, kind: str, width: int, capacity: Capacity) -> Basis:
    name, distinct, counts = profile.sources[j], profile.seen.distinct[j], profile.seen.counts[j]
    if width == 0:
        return Coded() if kind == "coded" else Constant()
    if kind == "one-hot":
        return OneHot(indicators(name, profile.table.levels[j]))
    if kind == "circular":
        period = profile.periods.get(j, float(distinct[-1] - distinct[0]))
        return fit_fourier(name, distinct, period, capacity.harmonics, profile.table.precision[j])
    if kind == "hurdle" and not distinct.all():
        rest = fit_spline(name, distinct[distinct != 0], counts[distinct != 0], width - 1)
        return Hurdle((f"{name}_on", *rest.columns), rest)
    return fit_spline(name, distinct, counts, min(width, capacity.spline_df))


def _angles_note(inferred: dict[str, float]) -> str:
    taken = ", ".join(f"{name!r} (period {describe_period(p)})" for name, p in inferred.items())
    first = next(iter(inferred))
    return (
        f"Taken as angles: {taken}. To confirm or change a period, give it, as in "
        f"circular={{{first!r}: 180}} for an axis. circular={{{first!r}: False}} keeps a number."
    )


def _mode_notes(profile: Profile, kinds: list[str]) -> list[str]:
    """Name the columns that a forced mode handles badly."""
    notes = []
    if cut := [profile.sources[j] for j in profile.periods if kinds[j] == "spline"]:
        notes.append(
            f"mode='spline' ignores that these angles wrap around: {listing(cut, _MOST_NAMED)}. "
            "mode='auto' gives them a circular basis."
        )
    circular = [j for j, kind in enumerate(kinds) if kind == "circular"]
    if wrapped := [profile.sources[j] for j in circular if j not in profile.periods]:
        notes.append(
            "mode='circular' forces the same value at both ends of these columns, which are not "
            f"periodic: {listing(wrapped, _MOST_NAMED)}. mode='auto' gives them a spline."
        )
    return notes


def _width_notes(terms: list[Term]) -> list[str]:
    """Name the sources that got fewer columns than they asked for."""
    notes = []
    if constant := [term.source for term in terms if isinstance(term.basis, Constant)]:
        notes.append(
            f"Constant or empty columns are left out of the bank: {listing(constant, _MOST_NAMED)}."
        )
    clipped = [
        f"{term.source!r} ({len(term.basis.columns)} of {term.asked} columns)"
        for term in terms
        if len(term.basis.columns) < term.asked and not isinstance(term.basis, Constant)
    ]
    if clipped:
        more = f" and {len(clipped) - _MOST_NAMED:,} more" if len(clipped) > _MOST_NAMED else ""
        notes.append(
            "Widths were clipped to what the distinct values can carry: "
            f"{', '.join(clipped[:_MOST_NAMED])}{more}."
        )
    return notes
