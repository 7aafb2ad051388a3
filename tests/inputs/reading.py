"""The input layer's view of some inputs, as an analysis would get it."""

from fvax.inputs import Options, read_study


def read(latent, features, groups=None, missing="raise", **rows):
    return read_study(latent, features, groups, Options(missing=missing), **rows).encoded()
