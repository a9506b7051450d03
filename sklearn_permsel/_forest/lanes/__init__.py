"""Growing the large nodes of many forests at once, with one node in each SIMD lane."""
