import os
import re
import subprocess
import sys

import fvax


def test_the_demo_prints_the_budget_and_writes_a_small_page_on_an_ascii_terminal(tmp_path):
    folder = tmp_path / "données"
    folder.mkdir()
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(
        [sys.executable, "-m", "fvax.demo"], cwd=folder, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")

    ds = fvax.decompose(*fvax.datasets.digits()).compute()
    assert f"{ds.rho.item():.1%} in sample" in done.stdout
    for group, share in ds.global_share.to_series().items():
        assert re.search(rf"{group} +{share:.1%}", done.stdout)
    for own in (ds, fvax.decompose(*fvax.datasets.digits(), directions="aligned")):
        assert all(name in done.stdout for name in fvax.names(own).values)
    assert done.stdout.splitlines()[-1].endswith("fvax-demo.html")
    assert 1e6 < (folder / "fvax-demo.html").stat().st_size < 3e6
