"""Sparse matrices with SciPy's interface, on any device."""
