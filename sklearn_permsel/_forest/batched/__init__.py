"""An optimisation only: the large nodes of many forests, searched together, one in each lane.

doc/architecture.md explains why that is possible, and follows one node through it.

Read `grower`, `bitsets`, `lanes` and `residuals`, and then one search: `split_sorted` with
`sorted_scans` and `prefilter`, or `split_buckets` with `buckets`, `listing` and `histograms`. Both
use `categories`, and the second has `quartets` for classes.

top        the part of a tree that is grown here; the plain grower finishes it
step       the search of one node in each lane, among the same candidates
pass       the reading of one column for one vector of nodes, or for two
sample     a row that is in some bag, numbered without gaps
bitset     a set of samples, one bit each
offset     a sample's or level's number, scaled so that the CPU need not multiply to address it
block      eight consecutive offsets
table      a vector of counts for each sample or level, and one of residuals for each output
plane      one of those parts of a table
ready      said of the scans or columns that are listed and are being searched
level, tile, run, bucket   see `buckets`
"""
