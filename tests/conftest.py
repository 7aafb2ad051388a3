"""Run the whole suite in parallel, with one BLAS thread in each worker."""

import os

import pytest

# Before NumPy loads. Workers that each start a thread for every core slow one another down.
for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(name, "1")


def pytest_xdist_auto_num_workers(config):
    """Tests named on the command line run in this process, which starts sooner."""
    return 0 if config.args_source == pytest.Config.ArgsSource.ARGS else None
