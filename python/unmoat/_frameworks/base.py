"""What the library needs from a framework: views of its arrays, allocation, and its stream."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from unmoat import _native
from unmoat._devices import Device
from unmoat._formats import Shape as Shape

# Address, device, um_dtype, shape, and strides in elements (None if dense).
View: TypeAlias = tuple[int, Device, int, Shape, Shape | None]


class Framework(ABC):
    """`like` is an array of this framework, and stands for its device."""

    index_dtype = "int64"  # what its own sorts return
    float4 = "float4_e2m1fn"
    mutable = True  # whether an array may change once its maker has seen it
    is_synchronous = False  # whether we wait for each operation, having no stream to share

    @abstractmethod
    def view(self, array: Any, name: str) -> View:
        """Valid while `array` lives. `name` is for errors."""

    @abstractmethod
    def flat_view(self, array: Any, name: str) -> View | None:
        """As one dimension, of any movable dtype; None unless it is aligned and in C order."""

    @abstractmethod
    def empty(self, like: Any, shape: Shape, dtype: str) -> Any: ...

    @abstractmethod
    def from_numpy(self, like: Any, host: NDArray[Any]) -> Any: ...

    @abstractmethod
    def to_numpy(self, array: Any) -> NDArray[Any]: ...

    @property
    def widest_float(self) -> str:
        return "float64"

    def result_view(self, array: Any, name: str) -> View | None:
        """The flat view of an array that we made, or that its owner gave us to fill."""
        return self.flat_view(array, name)

    def is_abstract(self, array: Any) -> bool:
        """Whether it has a shape and a dtype, but no one place in memory."""
        return False

    def astype(self, array: Any, dtype: str) -> Any:
        return array.astype(dtype)

    def viewable(self, array: Any) -> Any:
        """`array`, or a copy of it if no view can describe it."""
        return array

    def in_c_order(self, array: Any) -> Any:
        """A copy that has a flat view."""
        return array.copy(order="C")

    def assign(self, array: Any, values: Any) -> None:
        array[...] = values

    def is_read_only(self, array: Any) -> bool:
        return False

    def writable(self, array: Any) -> bool:
        """Whether a caller's array can take a result through its view."""
        return self.viewable(array) is array

    def note_write(self, array: Any) -> None:  # noqa: B027
        """Tells the framework that a caller's array changes through its view."""

    def for_autocast(self, bias: Any, x: Any) -> Any:
        """`bias`, in the dtype of `x` if the framework is mixing precisions."""
        return bias

    def spread_float4(self, array: Any) -> Any:
        """A float4 array with a byte to each element, as `empty` makes one."""
        return array

    def gather_float4(self, array: Any) -> Any:
        """Undoes `spread_float4`."""
        return array

    def stream(self, device: Device) -> int:
        return 0

    def stream_object(self, device: Device) -> Any:
        """What keeps the current stream alive."""
        return 0

    def current_device(self) -> Device | None:
        """The GPU that the program has chosen for this framework, if it has."""
        return None

    def finish(self, device: Device) -> None:
        if self.is_synchronous:
            _native.stream_wait(device, 0)

    def run(
        self,
        operation: Callable[..., int],
        operands: tuple[Any, ...],
        like: Any,
        device: Device,
        kernel: str | None,
    ) -> None:
        stream = self.stream(device)
        needed = operation(*operands, stream, kernel, 0, 0)
        self.run_with_workspace(operation, (*operands, stream, kernel), like, needed)
        self.finish(device)

    def run_with_workspace(
        self, operation: Callable[..., int], arguments: tuple[Any, ...], like: Any, needed: int
    ) -> None:
        """Repeats a call that ran nothing, and asked for `needed` bytes instead."""
        while needed:
            # Allocators reuse memory in stream order, so this may be dropped once queued.
            workspace = self.empty(like, (needed,), "uint8")
            address = self.view(workspace, "the workspace")[0]
            needed = operation(*arguments, address, needed)


def element_strides(array: Any, name: str) -> Shape:
    """For the frameworks that count strides in bytes."""
    for size, stride in zip(array.shape, array.strides, strict=True):
        if size > 1 and stride % array.itemsize:
            raise ValueError(f"{name} has strides {array.strides}, which split its elements")
    return tuple(stride // array.itemsize for stride in array.strides)
