import base64
import re

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fvax
from tests.widgets.examples import (
    HOSTILE,
    data,
    drawn,
    hostile,
    in_view,
    labels_of_controls,
    many,
    refit,
    scene,
    text,
)

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


@pytest.fixture(scope="module")
def ds():
    return fvax.decompose(*data(), cv_shares=True, n_bootstrap=20).compute()


@pytest.fixture(scope="module")
def ladder():
    return fvax.ladder(*data(), levels=(1, 4)).compute()


def test_a_toggle_gives_the_figures_of_a_refit_and_leaves_out_the_rest(explore, ds):
    explorer = explore(ds, null_line="on")
    assert f"{ds.rho_cv.item():.1%}" in text(explorer, "header")
    assert scene(explorer)["bars"]["interval"] is not None
    explorer.groups = ["shape", "size"]
    expected = refit(["size", "shape"])
    assert explorer.groups == ("size", "shape")
    assert_allclose(drawn(explorer, "size"), expected.share.sel(group="size"), atol=1e-6)
    assert_allclose(drawn(explorer, "noise"), expected.noise, atol=1e-6)
    assert_allclose(scene(explorer)["floor"], expected.null_r2)
    assert f"{expected.rho.item():.1%}" in text(explorer, "header")
    assert "needs a refit" in text(explorer, "header")
    assert scene(explorer)["bars"]["interval"] is None
    assert not {"rho_cv", "share_ci", "johnson"} & set(explorer.selection())
    explorer.groups = ds.group.values
    xr.testing.assert_identical(explorer.selection(), ds)


def test_held_out_shares_are_never_shown_for_other_groups(explore, ds):
    explorer = explore(ds, measure="held-out")
    assert_allclose(drawn(explorer, "size"), ds.share_cv.sel(group="size"), atol=1e-6)
    explorer.groups = ["size"]
    assert_allclose(drawn(explorer, "size"), refit(["size"]).r2_adj, atol=1e-6)
    assert "These are adjusted shares" in text(explorer, "alerts")
    assert "adjusted" in explorer.figure().axes[0].get_ylabel()


def test_adjusted_shares_that_are_nan_do_not_stand_in_for_held_out_ones(explore):
    x = np.random.default_rng(0).normal(size=(20, 60))
    saturated = fvax.decompose(x[:, :2], x, ["a", "b"] * 30, cv_shares=True).compute()
    explorer = explore(saturated, measure="held-out", groups=["a"])
    assert_allclose(drawn(explorer, "a"), 1, atol=1e-6)
    assert "These are in-sample shares" in text(explorer, "alerts")


def test_the_level_and_the_toggles_combine(explore, ladder):
    explorer = explore(ladder, groups=["size", "colour"], level=4)
    expected = refit(["size", "colour"], level=4)
    assert_allclose(explorer.selection().share, expected.share, atol=1e-9)
    assert f"in sample {expected.rho.item():.1%}" in text(explorer, "curve")


def test_controls_and_traits_follow_each_other(explore, ds):
    explorer, seen = explore(ds), []
    explorer.observe(lambda change: seen.append(change.new), "groups")
    size, colour, shape = explorer._controls.box.children[0].children[0].children[1].children[:3]
    size.value = colour.value = False
    shape.value = False
    assert seen == [("colour", "shape"), ("shape",)]
    assert shape.value and "at least one group" in text(explorer, "refusal")
    explorer.groups, explorer.null_line = ["size"], True
    assert (size.value, shape.value, explorer._controls.null_line.value) == (True, False, "on")


def test_a_control_appears_only_when_the_result_supports_it(explore, ds, ladder):
    usual = {"Groups", "Shares", "Null line", "Sort"}
    assert labels_of_controls(explore(ds)) == usual
    assert labels_of_controls(explore(ladder)) == usual | {"Level"}
    bare = ds.drop_vars(["share_adj", "share_cv", "null_r2"]).sel(direction="PC1")
    assert labels_of_controls(explore(bare, direction="PC1")) == {"Groups"}


@pytest.mark.parametrize(
    ("trait", "value", "words"),
    [
        ("groups", [], "at least one"),
        ("groups", ["sise"], "no group 'sise'.*size"),
        ("level", 3, "no level 3"),
        ("measure", "held-out", "cv_shares=True"),
        ("null_line", "maybe", "'auto'"),
        ("direction", "PC9", "no direction"),
        ("span", (3, 1), "rising"),
        ("encoder", {"layer": 0}, "encoder"),
        ("feature", "hue", "needs the data"),
        ("directions", "axes", "need the data"),
        ("sort", "r3", "no sort key"),
        ("filters", {"size": "high"}, "numbers by sort key"),
    ],
)
def test_a_bad_value_is_refused_and_changes_nothing(explore, ladder, trait, value, words):
    explorer = explore(ladder)
    before = getattr(explorer, trait)
    with pytest.raises(ValueError, match=words):
        setattr(explorer, trait, value)
    assert getattr(explorer, trait) == before


def test_what_cannot_be_explored_is_refused_at_the_call(ds):
    with pytest.raises(TypeError, match="no features"):
        fvax.explore(np.ones((5, 2)))
    with pytest.raises(TypeError, match="no option 'levels'"):
        fvax.explore(ds, levels=(1, 2))
    with pytest.raises(ValueError, match="needs variance_fraction"):
        fvax.explore(ds[["r2", "share"]])
    with pytest.raises(ValueError, match=r"fvax\.plot\.ceilings"):
        fvax.explore(fvax.ceilings(*data(), bins=3))


@pytest.mark.filterwarnings("ignore:.*[Cc]onsolidated")
def test_a_reopened_result_works(explore, ladder, tmp_path):
    ladder.to_netcdf(tmp_path / "a.nc")
    ladder.to_zarr(tmp_path / "a.zarr")
    state = {"groups": ["size", "shape"], "level": 4, "direction": "PC1"}
    fresh = explore(ladder, **state)
    for opened in (xr.open_dataset(tmp_path / "a.nc"), xr.open_zarr(tmp_path / "a.zarr")):
        with opened:
            explorer = explore(opened, **state).wait()
        assert scene(explorer) == scene(fresh)
        assert text(explorer, "detail") == text(fresh, "detail")


def test_details_give_shares_features_and_ceilings(explore, ds):
    ceilings = fvax.ceilings(*data(), bins=3)
    words = text(explore(ds, ceilings=ceilings, direction="PC1").wait(), "detail")
    own = ds.sel(direction="PC1")
    assert fvax.names(own).item() in words
    size = own.sel(group="size")
    share, (low, high), alone, unique = (
        size[n].values for n in ("share", "share_ci", "alone", "unique")
    )
    row = f"size {share:.1%} {100 * low:.1f} to {high:.1%} {alone:.1%}"
    row += f" p = {size.alone_p.values:.2f} {unique:.1%}"
    assert row in " ".join(words.split()) and "A Shapley share is" in words
    assert f"{own.correlation[own.johnson.argmax('feature')].item():+.2f}" in words
    assert f"{ceilings.ceiling.sel(direction='PC1', group='size').values:.1%}" in words


def test_range_sort_search_and_filters_choose_among_many_directions(explore):
    ds = fvax.decompose(*many(100), directions="axes").assign_coords(
        direction=[f"u{i}" for i in range(100)]
    )
    explorer = explore(ds := ds.compute())
    assert "Range" in labels_of_controls(explorer)
    assert scene(explorer)["names"] == fvax.names(ds).values.tolist()
    explorer.sort, explorer.span = "weak", (5, 15)
    order = ds.share.sel(group="weak").to_series().sort_values(ascending=False).index
    assert in_view(explorer) == [*order[5:15], "90"]
    explorer.reverse = True
    assert explorer.span == (0, 10) and in_view(explorer)[0] == order[-1]
    explorer.groups = ["common", "rare"]
    assert explorer.sort is None and explorer._controls.sort.label == "own order"
    assert "weak" not in dict(explorer._controls.sort.options)
    explorer.reverse, explorer.search = False, "RARE"
    assert in_view(explorer) == ["u99"]
    explorer.search, explorer.filters = "", {"common": 0.93}
    assert in_view(explorer) == list(ds.direction[explorer.selection().share[:, 0] >= 0.93].values)
    with explorer.hold_trait_notifications():
        explorer.sort, explorer.span = "noise", (2, 4)
    assert explorer.span == (2, 4)


def test_a_group_may_have_the_name_of_a_sort_key(explore):
    latent, features, groups = data()
    ds = fvax.decompose(
        latent, features, dict(zip(["noise", "names", "x"], groups.values(), strict=True))
    )
    explorer = explore(ds := ds.compute())
    assert {"noise", "noise (group)"} <= dict(explorer._controls.sort.options).keys()
    for key, values in (
        ("noise", ds.noise),
        (["noise"], ds.share[:, 0]),
        ("names", ds.share[:, 1]),
    ):
        explorer.sort = key
        assert [own.rstrip("*") for own in in_view(explorer)] == list(
            ds.sortby(-values).direction.values
        )


def test_a_toggle_gives_the_names_of_a_refit(explore):
    latent, features, groups = fvax.datasets.digits()
    kept = {name: group for name, group in groups.items() if group not in ("position", "label")}
    explorer = explore(
        fvax.decompose(latent, features, groups).compute(), groups=set(kept.values())
    )
    expected = fvax.names(fvax.decompose(latent, features[list(kept)], kept))
    assert scene(explorer)["names"] == expected.values.tolist()


def test_details_have_a_fixed_scale_and_say_what_is_not_known(explore):
    rng = np.random.default_rng(0)
    x, who = rng.uniform(-1, 1, 1000), np.arange(1000) % 50
    latent = np.c_[x**2 + 0.1 * rng.normal(size=50)[who], rng.normal(size=1000)]
    raw = {"x": x, "site": rng.choice(["a", "b"], 1000)}
    explorer = explore(latent, raw, directions="axes", levels=[4], direction="1").wait()
    widths = re.findall(r"width:([\d.]+)%", explorer._panels["detail"].value)
    assert sorted(map(float, widths))[-2] < 2  # all but the noise
    assert "nothing to attain" in text(explorer, "detail") and "n_bootstrap" in text(
        explorer, "detail"
    )
    options = {"subjects": who, "covariates": rng.normal(size=1000), "levels": [4]}
    words = text(explore(latent, raw, directions="axes", direction="0", **options).wait(), "detail")
    assert all(word in words for word in ("curved", "covariates", "between subjects"))


def test_a_saved_selection_still_names_its_level_and_encoder(explore, tmp_path, monkeypatch):
    latent, *rest = data()
    layers = xr.DataArray([latent, latent**2], {"layer": [3, 12]}, ("layer", "sample", "latent"))
    explorer = explore(layers, *rest, levels=(1, 4), level=4, encoder={"layer": 12})
    for groups in (explorer.groups, explorer.groups[1:]):
        explorer.groups = groups
        explorer.selection().to_netcdf(tmp_path / "view.nc")
        reopened = xr.load_dataset(tmp_path / "view.nc")
        assert "level 4 · layer 12" in text(explore(reopened), "caption")
        assert fvax.plot.budget(reopened).axes[0].get_title("left") == "level 4, layer 12"
    monkeypatch.setenv("HOME", str(tmp_path))
    assert explore(reopened).to_html("~/x.html") == tmp_path / "x.html"


def test_the_data_can_be_explored_along_each_kind_of_direction(explore):
    explorer = explore(*data(), levels=[1], direction="PC1", measure="adjusted")
    for kind in ("aligned", "axes", "unexplained", "pca"):
        explorer.directions = kind
        expected = fvax.decompose(*data(), directions=kind).compute()
        assert explorer.direction is None
        explorer.wait().direction = expected.direction.values[0]
        assert_allclose(drawn(explorer, "size"), expected.share_adj.sel(group="size"), atol=1e-6)
        assert ("Ceiling of" in text(explorer.wait(), "detail")) == (kind != "aligned")
        assert text(explorer, "scatter")
    explorer.directions, explorer.groups = "aligned", ["size"]
    assert_allclose(
        explorer.selection().loading, fvax.decompose(*data(), directions="aligned").loading
    )
    assert explore(*data(), levels=[1], directions=np.eye(4)[:2]).directions == "given"


def test_an_encoder_is_chosen_by_label(explore):
    latent, features, groups = data(d=8)
    layers = xr.DataArray(
        latent.reshape(-1, 2, 4), dims=("sample", "layer", "unit"), coords={"layer": [3, 7]}
    ).rename(unit="latent")
    explorer = explore(layers, features, groups, levels=(1, 2), direction="PC0")
    assert "layer" in labels_of_controls(explorer)
    explorer.encoder, explorer.groups = {"layer": 7}, ["size"]
    alone = fvax.decompose(latent[:, 4:], features[["area", "depth"]], ["size"] * 2)
    assert_allclose(explorer.selection().r2_cv, alone.r2_cv, atol=1e-9)
    assert_allclose(drawn(explorer, "size"), alone.r2, atol=1e-6)


def test_without_coalitions_or_data_toggles_only_hide_and_say_so(explore):
    ds = fvax.decompose(*data()[:2], shapley="sampled").compute()
    explorer = explore(ds, groups=["area", "hue"], direction="PC0")
    assert "only hide" in text(explorer, "alerts")
    assert "sampled" in text(explorer, "key")
    assert_allclose(drawn(explorer, "area"), ds.share.sel(group="area"), atol=1e-6)
    assert_allclose(drawn(explorer, "noise"), ds.noise, atol=1e-6)


def test_contributions_are_explored(explore):
    ds = fvax.contributions(*data())
    explorer = explore(ds, direction=ds.direction.values[1]).wait()
    assert_allclose(drawn(explorer, "colour"), ds.contribution.sel(group="colour"), atol=1e-6)
    assert f"score {ds.score[1].values:.3f}" in text(explorer, "detail")
    assert labels_of_controls(explorer) == {"Groups", "Sort"}
    explorer.groups = ["size", "shape"]
    assert "only hide" in text(explorer, "alerts")
    assert explorer.figure().axes[0].get_xlabel() == "Target"


def test_the_saved_notebook_gets_a_picture(explore, ds):
    bundle = explore(ds)._repr_mimebundle_()
    assert base64.b64decode(bundle["image/png"]).startswith(b"\x89PNG")
    assert "application/vnd.jupyter.widget-view+json" in bundle


def test_names_are_escaped_in_every_panel(explore):
    explorer = explore(hostile())
    for direction in (None, HOSTILE[0]):
        explorer.direction = direction
        assert all(name in text(explorer, "detail") for name in HOSTILE)
        html = "".join(panel.value for panel in explorer._panels.values())
        assert "<img" not in html and "</script" not in html


def test_attainment_is_that_of_the_fit_in_view(explore):
    rng = np.random.default_rng(0)
    raw = {"angle": rng.choice(np.arange(0, 360, 45), 300), "site": rng.choice(["a", "b"], 300)}
    latent = np.cos(np.radians(2 * raw["angle"])) + 0.2 * rng.normal(size=300)
    explorer = explore(latent, raw, levels=(1, 2), direction="PC0")
    top = fvax.ceilings(latent, raw).ceiling.sel(direction="PC0", group="angle").values
    for level, least, most in ((1, 0, 0.1), (2, 0.95, 1)):
        explorer.level = level
        alone = explorer.selection().alone.sel(direction="PC0", group="angle").item()
        assert least < alone / top < most
        row = f"angle {alone:.1%} {top:.1%} {alone / top:.1%}"
        assert row in " ".join(text(explorer, "detail").split())


def test_the_figure_names_its_level_and_encoder(explore):
    latent, *rest = data()
    layers = xr.DataArray(
        np.stack([latent, latent], 1), dims=("sample", "layer", "latent"), coords={"layer": [3, 7]}
    )
    explorer = explore(layers, *rest, levels=(1, 2), level=2, encoder={"layer": 7})
    for groups in (explorer.groups, explorer.groups[1:]):
        explorer.groups = groups
        assert explorer.figure().axes[0].get_title("left") == "level 2, layer 7"


def test_a_direction_without_variance_has_no_leading_features(explore):
    latent, *rest = data()
    ds = fvax.decompose(np.c_[latent, np.ones(len(latent))], *rest, directions="axes")
    words = text(explore(ds, direction=ds.direction.values[-1]).wait(), "detail")
    assert "no variance to explain" in words
    assert "Leading feature" not in words and "separated" not in words


def test_ceilings_of_another_latent_are_not_shown(explore, ds):
    latent, *rest = data()
    other = fvax.ceilings(latent**2, *rest, bins=3)
    words = text(explore(ds, ceilings=other, direction="PC1").wait(), "detail")
    assert "they are of another latent" in words
    assert "Attained" not in words
    with pytest.raises(ValueError, match="lack variance_fraction"):
        explore(ds, ceilings=other.drop_vars("variance_fraction"))
