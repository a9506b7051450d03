"""Many statistics on several responses, judged by one permutation test.

A *look* is one statistic on one response, computed for every feature and every shuffle. Its
*evidence* is 1/p. Read in this order:

- `basis`: the functions of a feature that statistics are made of.
- `responses`: y or its residuals, shuffled and ready for matrix products.
- `statistics`, `products`, `forest`: the looks.
- `tails`: from a statistic to its evidence.
- `examination`, `grouping`: one round of looks, at features or at groups of them.
- `combination`, `thresholds`: from all looks to one p-value a feature.
- `residuals`: what a model of the features found leaves of y.

Arrays of shape (features, 1 + shuffles) have the real response in column 0.
"""
