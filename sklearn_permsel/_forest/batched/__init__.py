"""An optimisation only: the large nodes of many forests, searched together, one in each lane.

doc/architecture.md explains why that is possible, and follows one node through it.

Read `grower`, `bitsets` and `lanes`, and then one search: `split_buckets`, or `split_sorted` with
`sorted_scans`, `residuals` and `prefilter`. Both keep their work on columns in a `scan_cache`.

top        the part of a tree that is grown here; the plain grower finishes it
sample     a row that is in some bag, numbered without gaps
bitset     a set of samples, one bit each
offset     a sample's or bucket's number, scaled so that the CPU need not multiply to address it
block      eight consecutive positions of a sorted scan
bucket     a bin, or a part of a full one
ready      said of the scans whose offsets are in the cache and are being searched
pair       two neighbouring vectors, which the prefilter takes together
"""
