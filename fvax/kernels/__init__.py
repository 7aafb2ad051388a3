"""Numerics: arrays in, arrays out. No labels and no dask."""
