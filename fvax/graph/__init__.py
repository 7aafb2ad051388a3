"""Tasks, chunks and BLAS threads: how the kernels run under dask."""
