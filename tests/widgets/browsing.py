"""Drive Chromium against a JupyterLab on loopback, and read what BokehJS has drawn."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import nbformat
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
FIREFOX = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@contextmanager
def chromium():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, width=1100, height=1500, foreign=(), **options):
    """A page that blocks requests beyond loopback, and then fails on them or on a script error.

    Requests that hold a word of `foreign` are the front end's own, and are only blocked.
    """
    context = browser.new_context(viewport={"width": width, "height": height}, **options)
    context.set_default_timeout(90_000)
    page, faults = context.new_page(), []

    def refuse(route):
        if not any(word in route.request.url for word in foreign):
            faults.append(route.request.url)
        route.abort()

    def outside(url):
        return url.startswith("http") and urlsplit(url).hostname != "127.0.0.1"

    context.route(outside, refuse)
    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    try:
        yield page
    finally:
        context.close()
    # JupyterLab has start-up errors of its own, which pass through none of these.
    ours = [f for f in faults if f.startswith("http") or "blob:" in f or "file:" in f]
    assert not ours, ours


@contextmanager
def jupyterlab(folder):
    """Serve `folder`, and give a function from a notebook's name to its address.

    The same server has Notebook 7 under "notebooks", and Voila under "voila/render".
    """
    token = secrets.token_hex(16)
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    homes += ("JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    env = {name: str(folder / ".home" / name) for name in homes}
    for name, values in SETTINGS.items():
        path = folder / ".home/JUPYTERLAB_SETTINGS_DIR/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", f"--IdentityProvider.token={token}"]
    command += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    command += ["--JupyterNotebookApp.expose_app_in_browser=True"]
    with open(folder / ".log", "w") as log:
        server = subprocess.Popen(command, cwd=folder, env=os.environ | env, stdout=log, stderr=log)
    try:
        record = folder / ".home/JUPYTER_RUNTIME_DIR" / f"jpserver-{server.pid}.json"
        deadline = time.monotonic() + 120
        while not (record.exists() and record.stat().st_size):
            assert server.poll() is None, (folder / ".log").read_text()
            assert time.monotonic() < deadline, "JupyterLab did not start."
            time.sleep(0.1)
        port = json.loads(record.read_text())["port"]
        yield lambda name, app="lab/tree": f"http://127.0.0.1:{port}/{app}/{name}?token={token}"
    finally:
        server.terminate()
        server.wait(60)


def write_notebook(path, *cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)


def run_notebook(page, address, folder, name, *cells, app="lab/tree"):
    write_notebook(folder / name, *cells)
    page.goto(address(name, app))
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
    command(page, "notebook:run-all-cells")


def command(page, name, **arguments):
    page.evaluate("([n, a]) => jupyterapp.commands.execute(n, a).then(() => 0)", [name, arguments])


class Shown:
    """One explorer on a page."""

    def __init__(self, page, index=0):
        self.page, self.root = page, page.locator(".fvax").nth(index)
        self.chart = self.root.locator(".fvax-chart")

    def until(self, condition):
        """Wait for JavaScript that reads the data of named models through `data(name)`."""
        self.page.wait_for_function(
            f"host => {{ const data = (name) => host.fvax.named(name).data;"
            f" return host.fvax && ({condition}); }}",
            arg=self.chart.element_handle(),
        )

    def data(self, name):
        return self.chart.evaluate("(host, name) => ({...host.fvax.named(name).data})", name)

    def heights(self, label, name="cells"):
        """How tall each of a segment's rectangles is drawn."""
        cells = self.data(name)
        rows = zip(cells["label"], cells["low"], cells["high"], strict=True)
        return [high - low for own, low, high in rows if own == label]

    def press(self, name):
        self.root.get_by_role("button", name=name, exact=True).click()

    def place(self, x, y):
        """The pixel of a place that is given in the chart's own units."""
        self.chart.scroll_into_view_if_needed()
        return self.chart.evaluate(
            """({fvax: {plotView: {el, frame}}}, [x, y]) => {
                const {left, top} = el.getBoundingClientRect();
                return [left + frame.x_scale.compute(x), top + frame.y_scale.compute(y)];
            }""",
            [x, y],
        )

    def point(self, x, y):
        self.page.mouse.move(*self.place(x, y))

    def tap(self, bar):
        self.page.mouse.click(*self.place(bar, 0.5))

    def rows(self):
        """The labels in the table, which are those of the bars."""
        return self.root.locator("[data-label]").evaluate_all(
            "all => all.map(r => r.dataset.label)"
        )
