"""What a reader does in the widget and on the page alike, and what must then be on screen."""

from numpy.testing import assert_allclose
from playwright.sync_api import expect

from tests.widgets.examples import HOSTILE, refit

expect.set_options(timeout=60_000)


def check_against(shown, expected):
    expect(shown.root.locator(".fvax-figure b").first).to_have_text(f"{expected.rho.item():.1%}")
    noise = 1 - expected.rho.item()
    shown.until(f"Math.abs(data('overall_cells').value.at(-1) - {noise}) < 1e-5")
    for group in expected.group.values:
        assert_allclose(shown.heights(group), expected.share.sel(group=group), atol=1e-5)
    assert_allclose(shown.heights("noise"), expected.noise, atol=1e-5)


def use_every_toggle(shown):
    """Leaves the colour group off, the null line and scree on, level 4, and PC1 tapped."""
    check_against(shown, refit(["size", "colour", "shape"]))
    assert shown.data("floor")["y0"] == shown.data("dots")["y"] == []
    shown.tap(1)
    expect(shown.root.locator(".fvax-heading b")).to_have_text("PC1")
    share = refit(["size", "colour", "shape"]).share.sel(direction="PC1", group="size").item()
    expect(shown.root.locator(".fvax-meter").first).to_have_text(f"{share:.1%}")

    shown.press("colour")
    expected = refit(["size", "shape"])
    check_against(shown, expected)
    assert shown.heights("colour") == []
    shown.press("on")
    shown.until("data('floor').y0.length")
    assert_allclose(shown.data("floor")["y0"], [expected.null_r2])
    expect(shown.root.locator(".fvax-if-floor")).to_be_visible()
    shown.press("Scree")
    shown.until("data('dots').y.length")
    assert_allclose(shown.data("dots")["y"], expected.variance_fraction, atol=1e-5)
    shown.root.get_by_role("slider").press("ArrowRight")
    check_against(shown, refit(["size", "shape"], level=4))


def check_names_are_text(shown):
    shown.until("data('cells').label.length")
    assert shown.root.locator(".fvax-chip").evaluate_all("all => all.map(c => c.title)") == HOSTILE
    for bar, name in enumerate(HOSTILE):
        shown.point(bar, 0.5)
        expect(shown.root.get_by_role("tooltip").locator("b")).to_contain_text(name)
        shown.tap(bar)
        expect(shown.root.locator(".fvax-heading b")).to_have_text(name)
    assert shown.rows() == HOSTILE
    assert shown.data("ticks")["text"][2].startswith("$$x$$")
    assert shown.page.locator("img[src=x], .fvax mjx-container").count() == 0
    assert shown.page.evaluate("window.broken") is None


def use_the_keyboard(shown, before):
    """Tab from the control `before` to the bars, open the third, and close it."""
    keys, bars = shown.page.keyboard, shown.root.get_by_role("listbox", name="The bars")
    expect(bars.get_by_role("option", name="PC2")).to_have_count(1)
    before.focus()
    keys.press("Tab")
    expect(bars).to_be_focused()
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        keys.press(key)
    expect(shown.root.locator(".fvax-heading b")).to_have_text("PC2")
    expect(bars.get_by_role("option", selected=True)).to_have_attribute(
        "id", bars.get_attribute("aria-activedescendant")
    )
    expect(shown.root.get_by_role("tooltip")).to_contain_text("PC2")
    keys.press("Escape")
    expect(shown.root.locator(".fvax-heading b")).to_have_text("All directions")


def use_the_table(shown, ds):
    """`ds` is a computed budget of `examples.many`. Leaves it sorted by "weak", and filtered."""
    table, labels = shown.root.locator(".fvax-table"), ds.direction.values.tolist()
    status, search = shown.root.locator(".fvax-tools span"), shown.root.get_by_role("searchbox")
    shown.press("next")
    expect(status).to_have_text(f"33 to 64 of {len(labels)}")
    shown.press("Sort by weak")
    weak = (
        ds.share.sel(group="weak").to_series().round(4).sort_values(ascending=False, kind="stable")
    )
    assert shown.rows() == list(weak.index[:32])
    assert_allclose(shown.heights("weak")[:32], weak[:32], atol=1e-6)
    rest = ds.sel(direction=list(weak.index[32:]))
    pooled = rest.share.weighted(rest.variance_fraction).mean("direction").sel(group="common")
    assert_allclose(shown.heights("common")[32], pooled, atol=1e-4)
    assert len(set(shown.data("ticks")["text"])) == 33

    search.press_sequentially("rare")
    expect(status).to_contain_text("1 to 1 of 1 that match")
    table.locator("[data-label]").click()
    expect(shown.root.locator(".fvax-heading b")).to_have_text(labels[-1])
    expect(shown.root.locator(".fvax-card").first).to_contain_text(f"{ds.share[-1, 2].item():.1%}")
    search.fill("")
    table.get_by_label("Least common").fill("90")
    strong = ds.share.sel(group="common").to_series().round(4) >= 0.9
    expect(status).to_contain_text(f"of {strong.sum()} that match")
    assert shown.rows() == [label for label in weak.index if strong[label]][:32]


def check_fits(shown):
    """Nothing is wider than the explorer but the table, which scrolls by itself."""
    outside = """root => {
        const {left, right} = root.getBoundingClientRect();
        const outside = (el) => {
            const box = el.getBoundingClientRect();
            return box.width && (box.left < left || box.right > right);
        };
        const all = [...root.querySelectorAll("*:not(.fvax-table *, svg *)")];
        return all.filter(outside).map(el => el.outerHTML.slice(0, 80));
    }"""
    assert shown.root.evaluate(outside) == []
