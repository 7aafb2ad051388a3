"""Where rounding error ends and a quantity begins. Each is relative to that quantity's scale."""

# No float64 computation on a column is trusted below this fraction of its norm.
RESOLUTION = 1e-12
# A variance under this share of the sum of squares that it was taken from is cancellation.
NO_VARIANCE = 1e-13
# A share, or a difference of shares, under this is zero. Divisors are kept above it.
NO_SHARE = 1e-12
# Two routes to one share agree to within this.
AGREEMENT = 1e-9
# Half precision can round away real variation. So rounding coarser than this, that of float32,
SINGLE_PRECISION = 2.0**-23
# silences only a direction that mixes columns and has under this share of the latent's variance.
NEGLIGIBLE = 1e-3

# The rest are shares of a column's variance that other columns leave of it.
# Under this, the column is weak: moments, which square the condition number, would lose it.
WEAK = 1e-6
# Above this for every column, an unpivoted Cholesky factor is accurate.
REGULAR = 1e-7
# Under this, a column is dependent once other columns have been eliminated from it in turn,
DEPENDENT_AFTER_ELIMINATION = 1e-10
# and under this in a single factorisation of moments.
DEPENDENT = 1e-11
# Under this, nothing is left that the products themselves could hold.
EXHAUSTED = 1e-14

# The weight of rows in a fit that they may settle only where the other rows are silent.
FAINT = 1e-7
