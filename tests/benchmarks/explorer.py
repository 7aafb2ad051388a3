"""The explorer: kernel time of a toggle, click to paint, and the size of its pages."""

import contextlib
import io
import statistics
import tempfile
from pathlib import Path

import anywidget
import ipywidgets
import numpy as np
import traitlets
from bokeh.embed import json_item
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure
from fvax_widgets.chart import bokeh_script
from fvax_widgets.scene import to_json

import fvax
from fvax import demo
from tests.benchmarks.harness import costs, heading, seconds
from tests.widgets import browsing

# From the click or the key to the frame after the one in which the bars' data changed.
_CLICK = """async ([control, host]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const source = host.fvax.named("cells"), before = source.data, start = performance.now();
    if (control.type === "search") {
        control.value = control.value === "g1" ? "g2" : "g1";
        control.dispatchEvent(new Event("input"));
    } else control.click();
    while (source.data === before) await frame();
    await frame();
    await new Promise(setTimeout);
    return (performance.now() - start) / 1000;
}"""
_BARE = """
export default { async render({ model, el }) {
    const root = {};
    new Function(model.get("bokeh")).call(root);
    el.classList.add("fvax-chart");
    while (!el.clientWidth) await new Promise(requestAnimationFrame);
    const views = await root.Bokeh.embed.embed_item(JSON.parse(model.get("figure")), el);
    const named = (name) => views.roots[0].model.document.get_model_by_name(name);
    model.on("change:state", () => (named("cells").data = JSON.parse(model.get("state"))));
    el.fvax = { named };
} };"""


def result(n_groups, n_directions):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 4 * n_groups))
    latent = x @ rng.normal(size=(x.shape[1], n_directions)) + rng.normal(size=(2000, n_directions))
    groups = [f"g{i // 4}" for i in range(x.shape[1])]
    directions = "axes" if n_directions > len(x) else "pca"
    return fvax.decompose(latent, x, groups, directions=directions).compute()


def bare_bars(n_groups=8, n_directions=32):
    """A button that swaps as many Bokeh bars through the kernel, and does nothing else."""

    class Bare(anywidget.AnyWidget):
        _esm = _BARE
        bokeh, figure, state = (traitlets.Unicode().tag(sync=True) for _ in range(3))

    def bars(seed):
        shares = np.random.default_rng(seed).dirichlet(np.ones(n_groups + 1), n_directions)
        top, x = shares.cumsum(1), np.arange(n_directions).repeat(n_groups + 1)
        columns = {"x": x, "top": top.round(6), "bottom": (top - shares).round(6)}
        return {name: values.ravel().tolist() for name, values in columns.items()}

    plot = figure(height=330, sizing_mode="stretch_width", tools="", y_range=(0, 1))
    plot.vbar("x", 0.8, "top", "bottom", source=ColumnDataSource(bars(0), name="cells"))
    states = [to_json(bars(seed)) for seed in (0, 1)]
    chart = Bare(bokeh=bokeh_script(), figure=to_json(json_item(plot)), state=states[0])
    button = ipywidgets.ToggleButton(description="g0")
    button.observe(lambda change: setattr(chart, "state", states[change.new]), "value")
    return ipywidgets.VBox([button, chart]).add_class("fvax")


def toggle_time(ds):
    """The mean over groups, of switching that one off."""
    explorer = fvax.explore(ds)
    groups = explorer.groups

    def switch_each_off():
        for off in groups:
            explorer.groups = [group for group in groups if group != off]

    return seconds(switch_each_off) / len(groups)


def click_times(folder):
    """The median click to paint of the bare bars, a toggle, a sort and a search, in turns."""
    cells = [
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        "from tests.benchmarks.explorer import *\nbare_bars()",
        "fvax.explore(result(8, 32))",
        "fvax.explore(result(8, 20_000)).wait()",
    ]
    with (
        browsing.chromium() as browser,
        browsing.jupyterlab(folder) as address,
        browsing.watched_page(browser, width=1080) as page,
    ):
        browsing.run_notebook(page, address, folder, "clicks.ipynb", *cells)
        bare, few, many = (browsing.Shown(page, index) for index in range(3))
        targets = []
        for shown, role, name in (
            (bare, "button", "g0"),
            (few, "button", "g0"),
            (many, "button", "Sort by g3"),
            (many, "searchbox", "Search the directions"),
        ):
            shown.until("true")
            control = shown.root.get_by_role(role, name=name, exact=True)
            targets.append([control.element_handle(), shown.chart.element_handle()])
        times = [[] for _ in targets]
        for _ in range(20):
            for own, target in zip(times, targets, strict=True):
                target[1].scroll_into_view_if_needed()
                page.wait_for_timeout(150)
                own.append(page.evaluate(_CLICK, target))
    return [statistics.median(own[4:]) for own in times]


def main():
    heading("The explorer")
    for n_groups, n_directions, limit in ((8, 32, 0.02), (12, 768, 0.1)):
        work = f"A toggle's kernel time, {n_groups} groups and {n_directions} directions"
        costs(work, toggle_time(result(n_groups, n_directions)), "the limit", limit, floor=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if browsing.CHROMIUM:
            bare, toggle, sort, search = click_times(folder)
            for work, ours, floor in (
                ("Click to paint, 8 groups and 32 directions", toggle, 2),
                ("A sort of 20,000 directions, to paint", sort, 3),
                ("A search of 20,000 directions, to paint", search, 3),
            ):
                costs(work, ours, "a bare Bokeh bar update", bare, floor=floor)
        else:
            print("\nClick to paint was not measured: there is no chromium on PATH.")
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
            demo.main()
        size = (folder / "fvax-demo.html").stat().st_size / 1e6
        large = fvax.explore(result(8, 20_000)).to_html(folder / "many.html").stat().st_size / 1e6
    print(f"\nA page of 20,000 directions takes {large:.2f} MB; the limit is 10 MB.")
    print(f"The demo's page takes {size:.2f} MB; the limit is 3 MB.")


if __name__ == "__main__":
    main()
