"""The same entries in another format or order, or fewer of them, by SciPy's rules."""

from unmoat.sparse import _calls
from unmoat.sparse._matrix import CANONICAL, FORMATS, GROUPED, SORTED, Matrix

# Each of these returns a matrix with new arrays, or else with all three of a's.


def in_format(a: Matrix, format: str) -> Matrix:
    if format not in FORMATS:
        raise ValueError(f"format {format!r} is not one of {', '.join(FORMATS)}")
    if format == a.format:
        return a
    if format == "coo" and a.format == "csc":  # entries keep their order
        return in_format(a.transposed(), "coo").transposed()
    out = _calls.convert(a, format, GROUPED if format == "coo" else SORTED)
    if format == "coo":
        return out.with_flags(out.flags | a.flags & CANONICAL)
    if a.flags & CANONICAL == CANONICAL:
        return out.with_flags(CANONICAL)
    return canonical(out) if a.format == "coo" else out


def canonical(a: Matrix) -> Matrix:
    if a.flags & CANONICAL == CANONICAL:
        return a
    return _calls.compress(a, sum_duplicates=True, copy=False)


def without_small(a: Matrix, tolerance: float = 0.0) -> Matrix:
    return _calls.compress(a, tolerance=tolerance, copy=False)


def band(a: Matrix, lowest: int, highest: int) -> Matrix:
    """The entries with lowest <= column - row <= highest, always in new arrays."""
    rows, columns = a.shape
    limits = min(max(lowest, -rows), columns), min(max(highest, -rows), columns)
    return _calls.compress(a, band=limits)
