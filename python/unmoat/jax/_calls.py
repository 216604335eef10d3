"""One primitive that calls any of the library's XLA targets; unmoat/xla.h has the convention."""

import functools
import itertools
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jax.interpreters import batching, mlir

from unmoat import _devices, _dtypes, _native
from unmoat._formats import Shape

TARGETS = tuple(
    str(name) for name in itertools.takewhile(bool, map(_native.xla_target_name, itertools.count()))
)

# JAX's name for a platform when lowering, its name when registering, and our back end.
_PLATFORMS = (("cpu", "cpu", 0), ("cuda", "CUDA", _devices.CUDA), ("rocm", "ROCM", _devices.HIP))
_GIVEN_WORKSPACE = 1
_CAPTURED = "_captured"


class Result(NamedTuple):
    """Stands among a call's tensors for one that it makes."""

    shape: Shape
    dtype: Any


class _Call(NamedTuple):
    settings: tuple[int, ...]
    results: tuple[Result, ...]
    # The first arguments that, like every result, may have any leading dimensions.
    rowwise: int
    waits: bool


def export_checks() -> list[Any]:
    """For `jax.export.export(..., disabled_checks=...)`, which trusts only JAX's own targets."""
    return [jax.export.DisabledSafetyCheck.custom_call(name) for name in TARGETS]


def call(
    target: str,
    tensors: Sequence[Any],
    settings: Sequence[int | float] = (),
    *,
    rowwise: int = 0,
    waits: bool = False,
) -> list[Any]:
    """`tensors` are arrays, Results and Nones, in the target's order. Returns the results."""
    present = sum(1 << i for i, tensor in enumerate(tensors) if tensor is not None)
    made = sum(1 << i for i, tensor in enumerate(tensors) if isinstance(tensor, Result))
    arguments = [t for t in tensors if t is not None and not isinstance(t, Result)]
    described = _Call(
        (TARGETS.index(f"unmoat_{target}"), present, made, *map(_as_int64, settings)),
        tuple(Result(tuple(t.shape), np.dtype(t.dtype)) for t in tensors if isinstance(t, Result)),
        sum(tensor is not None for tensor in tensors[:rowwise]),
        waits,
    )
    return list(_compiled(described, *varying_alike(arguments)))


def array(value: Any, name: str) -> Any:
    """A JAX array, or None for None."""
    if value is None or isinstance(value, jax.Array):
        return value
    if not isinstance(value, np.ndarray | np.generic) and not hasattr(value, "aval"):
        raise TypeError(f"{name} is a {type(value).__name__}; it must be a JAX or NumPy array")
    return jnp.asarray(value)


def required_array(value: Any, name: str) -> Any:
    if value is None:
        raise TypeError(f"{name} is None; it must be an array")
    return array(value, name)


def float_array(value: Any, name: str) -> Any:
    value = required_array(value, name)
    _dtypes.float_name(value.dtype, f"the dtype of {name}")
    return value


def varying_alike(tree: Any) -> Any:
    """Under shard_map, marks every leaf as varying over the axes that any does.

    Do this outside a custom_vjp, so that JAX sums the gradient of what was replicated.
    """
    axes = frozenset().union(*map(_varying, jax.tree.leaves(tree)))

    def widen(leaf: Any) -> Any:
        missing = tuple(sorted(axes - _varying(leaf), key=str))
        return jax.lax.pcast(leaf, missing, to="varying") if missing else leaf

    return jax.tree.map(widen, tree) if axes else tree


def _varying(value: Any) -> frozenset[Any]:
    return frozenset(jax.typeof(value).manual_axis_type.varying)


def _as_int64(setting: int | float) -> int:
    packed = (
        struct.pack("d", setting)
        if isinstance(setting, float)
        else struct.pack("Q", setting % 2**64)
    )
    return int(struct.unpack("q", packed)[0])


def _plan(described: _Call, arguments: Sequence[Any], device: _devices.Device) -> int:
    """Refuses what the library would, and gives the bytes of workspace."""
    views = []
    for tensor in (*arguments, *described.results):
        code = _dtypes.movable_code(np.dtype(tensor.dtype), "an array")
        # An exported size may be a symbol; it is checked again when it is known.
        shape = tuple(size if isinstance(size, int) else 1 for size in tensor.shape)
        views.append((0, device, code, shape, None))
    settings = np.array(described.settings, np.int64)
    return _native.xla_plan(settings.ctypes.data, settings.size, views)


def _infer(*avals: Any, described: _Call) -> Any:
    _plan(described, avals, _devices.CPU)

    def like(first: Any) -> list[Any]:  # which keeps the axes that it varies over
        return [jnp.zeros_like(first, r.dtype, r.shape) for r in described.results]

    return jax.make_jaxpr(like)(avals[0]).out_avals


def _own_gpu(platform: str, backend: int) -> _devices.Device | None:
    try:
        return backend, jax.local_devices(backend=platform)[0].local_hardware_id
    except RuntimeError:  # lowering for a platform that is not here
        return None


def _lower(platform: str, backend: int, ctx: Any, *operands: Any, described: _Call) -> Any:
    name, settings = TARGETS[described.settings[0]], np.array(described.settings, np.int64)
    portable = not backend or described.waits or ctx.module_context.lowering_parameters.for_export
    device = None if portable else _own_gpu(platform, backend)
    if device is None:
        return jax.ffi.ffi_lowering(name)(ctx, *operands, settings=settings)
    if backend == _devices.HIP:  # which cannot load a kernel while a stream is captured
        _native.device_prepare(device)
    workspace = jax.core.ShapedArray((_plan(described, ctx.avals_in, device),), np.uint8)
    ctx = ctx.replace(avals_out=(*ctx.avals_out, workspace))
    return jax.ffi.ffi_lowering(name + _CAPTURED)(ctx, *operands, settings=settings)[:-1]


def _batch(arguments: Sequence[Any], axes: Sequence[int | None], *, described: _Call) -> Any:
    pairs = list(zip(arguments, axes, strict=True))
    size = next(value.shape[axis] for value, axis in pairs if axis is not None)
    rows, rest = pairs[: described.rowwise], pairs[described.rowwise :]
    if all(axis is None for _, axis in rest):
        stacked = [
            jnp.broadcast_to(value, (size, *value.shape))
            if axis is None
            else jnp.moveaxis(value, axis, 0)
            for value, axis in rows
        ]
        results = tuple(Result((size, *r.shape), r.dtype) for r in described.results)
        made = _bind(described._replace(results=results), *stacked, *(value for value, _ in rest))
        return made, [0] * len(made)

    def one(slices: list[Any]) -> Any:
        taken = iter(slices)
        return _bind(described, *(value if axis is None else next(taken) for value, axis in pairs))

    made = jax.lax.map(
        one, [jnp.moveaxis(value, axis, 0) for value, axis in pairs if axis is not None]
    )
    return made, [0] * len(made)


def _bind(described: _Call, *arguments: Any) -> Any:
    return _primitive.bind(*arguments, described=described)


_compiled = jax.jit(_bind, static_argnums=0, inline=True)


def _evaluate(*arguments: Any, described: _Call) -> Any:
    with jax.disable_jit(False):
        return _compiled(described, *arguments)


_primitive = jax.extend.core.Primitive("unmoat")
_primitive.multiple_results = True
_primitive.def_impl(_evaluate)
_primitive.def_abstract_eval(_infer)
batching.primitive_batchers[_primitive] = _batch
for _platform, _registry, _backend in _PLATFORMS:
    mlir.register_lowering(_primitive, functools.partial(_lower, _platform, _backend), _platform)
    for _name in TARGETS:
        jax.ffi.register_ffi_target(_name, _native.xla_handler(_backend, 0), _registry)
        if _backend:
            _handler = _native.xla_handler(_backend, _GIVEN_WORKSPACE)
            jax.ffi.register_ffi_target(_name + _CAPTURED, _handler, _registry)
