"""Feature banks: encodings, basis expansions and the levels of a ladder."""

from fvax.bases.features import encode_features, expand_features
from fvax.bases.spec import BankSpec

__all__ = ["BankSpec", "encode_features", "expand_features"]
