"""From the sample to the population: resampling, adjustment and intervals."""
