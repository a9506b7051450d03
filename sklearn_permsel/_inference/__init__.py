"""Shuffles, p-values and corrections, in NumPy and SciPy alone."""
