"""A first look: `python -m fvax.demo` names the directions of an autoencoder of digits."""

import sys
from pathlib import Path

import xarray as xr

import fvax


def report(ds: xr.Dataset, aligned: xr.Dataset) -> str:
    """The budget of a computed result and the names in both, as ASCII text if their labels are."""
    groups = [str(group) for group in ds["group"].values]
    totals = ", ".join(
        f"{ds[name].item():.1%} {words}"
        for name, words in (("rho", "in sample"), ("rho_adj", "adjusted"), ("rho_cv", "held out"))
    )
    lines = [
        f"{ds['n_samples'].item():,} samples, {ds.sizes['direction']} directions, "
        f"{ds['n_features'].item()} feature columns in {len(groups)} groups.",
        f"Explained: {totals}. Noise floor: {ds['null_r2'].item():.1%}.",
        "",
        "Share of all latent variance",
    ]
    shares = [*zip(groups, ds["global_share"].values, strict=True), ("noise", 1 - ds["rho"].item())]
    width = max(len(name) for name, _ in shares)
    lines += [f"  {name:<{width}} {x:6.1%}  {'#' * round(100 * x)}" for name, x in shares]

    table = ds["share"].transpose("direction", "group").to_pandas()
    table.insert(0, "variance", ds["variance_fraction"].values)
    table["noise"] = ds["noise"].values
    table = table.rename_axis(index=None, columns=None)
    lines += ["", "Share of each direction's variance"]
    lines += [f"  {line}" for line in table.to_string(float_format="{:.1%}".format).splitlines()]
    for title, own in (
        ("Names of the principal directions, from adjusted shares", ds),
        ("Names of the directions that each group explains best, judged on other rows", aligned),
    ):
        names = fvax.names(own).to_series()
        lines += ["", title, *(f"  {label:<11} {name}" for label, name in names.items())]
    return "\n".join(lines)


def main() -> None:
    """Print the budget of the digits example, and write its explorer to the current folder."""
    print("What do the codes of an autoencoder of handwritten digits stand for?\n", flush=True)
    data = fvax.datasets.digits()
    fits = (fvax.decompose(*data), fvax.decompose(*data, directions="aligned"))
    print(report(*map(fvax.compute, fits)), flush=True)
    path = Path("fvax-demo.html").resolve()
    images = fvax.datasets.digit_images()
    explorer = fvax.explore(*data, samples=images, levels=(1, 2, 4), n_bootstrap=100)
    explorer.to_html(path, samples=True)
    # The folder's name may hold letters that the terminal lacks.
    encoding = sys.stdout.encoding or "ascii"
    shown = str(path).encode(encoding, "backslashreplace").decode(encoding)
    print(f"\nOpen this page in a browser to explore the budget. It works offline.\n{shown}")


if __name__ == "__main__":
    main()
