"""Feature banks: encodings, basis expansions and the levels of a ladder."""

from fvax.bases.features import encode_features, expand_features
from fvax.bases.rungs import Rungs, read_ladder
from fvax.bases.spec import BankSpec

__all__ = ["BankSpec", "Rungs", "encode_features", "expand_features", "read_ladder"]
