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
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, width=1100, **options):
    """A page that blocks requests beyond loopback, and then fails on them or on a script error."""
    context = browser.new_context(viewport={"width": width, "height": 1500}, **options)
    context.set_default_timeout(90_000)
    page, faults = context.new_page(), []

    def refuse(route):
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
    assert not ours


@contextmanager
def jupyterlab(folder):
    """Serve `folder`, and give a function from a notebook's name to its address."""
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
        yield lambda name: f"http://127.0.0.1:{port}/lab/tree/{name}?token={token}"
    finally:
        server.terminate()
        server.wait(60)


def run_notebook(page, address, folder, name, *cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / name)
    page.goto(address(name))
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

    def point(self, x, y):
        """Move the mouse to a place given in the chart's own units."""
        self.chart.scroll_into_view_if_needed()
        self.page.mouse.move(
            *self.chart.evaluate(
                """({fvax: {plotView: {el, frame}}}, [x, y]) => {
                    const {left, top} = el.getBoundingClientRect();
                    return [left + frame.x_scale.compute(x), top + frame.y_scale.compute(y)];
                }""",
                [x, y],
            )
        )

    def tap(self, bar):
        self.point(bar, 0.5)
        self.page.mouse.down()
        self.page.mouse.up()
