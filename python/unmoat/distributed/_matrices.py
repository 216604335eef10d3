"""The sparse matrices of callers, ours, SciPy's and CuPy's, as they are sent and received."""

from typing import Any, NamedTuple

from unmoat.sparse import _interchange
from unmoat.sparse._arrays import as_stored
from unmoat.sparse._matrix import FORMATS, Matrix
from unmoat.sparse._operands import VALUE_DTYPES, alike, device_of, dtype_of, moved
from unmoat.sparse._restructuring import canonical, in_format
from unmoat.sparse._storage import Storage, wrap, wrap_result
from unmoat.sparse._stored import Knowledge, Stored


class Species(NamedTuple):
    """What all the matrices of a call have in common."""

    format: str
    dtype: str


def is_matrix(value: Any) -> bool:
    return hasattr(type(value), "nnz")


def values_of(matrix: Any) -> Any:
    """An array of its kind and device. An output may hold garbage, so nothing is read."""
    return matrix._stored.raw.values if isinstance(matrix, Storage) else matrix.data


def species_of(matrix: Any, name: str) -> Species:
    if not is_matrix(matrix) or getattr(matrix, "format", None) not in FORMATS:
        raise TypeError(f"{name} is a {type(matrix).__name__}; it must be a CSR, CSC or COO matrix")
    if dtype_of(matrix) not in VALUE_DTYPES:
        raise TypeError(
            f"{name} has dtype {matrix.dtype}; it must be one of {', '.join(VALUE_DTYPES)}"
        )
    return Species(matrix.format, dtype_of(matrix))


def check_alike(matrix: Any, name: str, model: Any) -> None:
    found, wanted = species_of(matrix, name), species_of(model, name)
    if found != wanted:
        raise ValueError(
            f"{name} is {found.format} of {found.dtype}, and another matrix of the call "
            f"{wanted.format} of {wanted.dtype}; they must have the same format and dtype"
        )
    if device_of(values_of(matrix)) != device_of(values_of(model)):
        raise ValueError(f"{name} must be on the same device as the other matrices of the call")


def outgoing(matrix: Any) -> Matrix:
    """Validated. The caller's matrix is left as it is."""
    stored = as_stored(matrix)
    assert stored
    return canonical(stored.matrix()) if matrix.format == "coo" else stored.matrix()


def validated(received: Matrix, sender: int) -> Matrix:
    try:
        return Stored(received, Knowledge(lent=False, validate=True)).matrix()
    except ValueError as error:
        raise ValueError(f"the matrix from rank {sender} is malformed: {error}") from None


def reduced(matrices: list[Matrix], op: str, as_matrices: bool) -> Matrix:
    """From left to right."""
    result, *others = map(wrap_result, matrices)
    for other in others:
        if op != "prod":
            result = result + other
        else:
            result = result @ other if as_matrices else result.multiply(other)
    if op == "avg":
        result = result.multiply(1 / len(matrices))
    return in_format(result._stored.matrix(), matrices[0].format)


def as_kind_of(model: Any, a: Matrix) -> Any:
    """A matrix of the type of `model`, which takes over the arrays of `a` if it can."""
    like = values_of(model)
    if not alike(a.values, like):
        a = a.with_arrays(*(moved(array, like) for array in a.arrays))
    if isinstance(model, Storage):
        return wrap(Stored.of_result(a))
    return type(model)(_interchange.arguments(a.format, *a.arrays), shape=a.shape)


def replace(matrix: Any, a: Matrix) -> None:
    """Gives `matrix` new arrays and a new shape, and drops all that it knew of the old ones."""
    state = vars(as_kind_of(matrix, a))
    vars(matrix).clear()
    vars(matrix).update(state)
