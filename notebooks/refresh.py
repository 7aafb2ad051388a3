"""Rerun the notebooks and store small, static outputs: `python notebooks/refresh.py [NAME...]`."""

import base64
import io
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

STATIC = ("image/png", "text/html", "text/plain")


def run(path: Path) -> nbformat.NotebookNode:
    """The notebook after a run in an empty folder."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        NotebookClient(
            notebook,
            timeout=300,
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
            resources={"metadata": {"path": folder}},
        ).execute()
    return notebook


def shrink(png: str) -> str:
    """A picture in 256 colours, which takes about a third of the space."""
    image, small = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"), io.BytesIO()
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png", optimize=True)
    return base64.b64encode(small.getvalue()).decode()


def refresh(path: Path) -> None:
    notebook = run(path)
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if "data" in output:
                output.data = {kind: output.data[kind] for kind in STATIC if kind in output.data}
                if "image/png" in output.data:
                    output.data["image/png"] = shrink(output.data["image/png"])
                    output.data.pop("text/html", None)  # the same picture again
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
        refresh(Path(name))
