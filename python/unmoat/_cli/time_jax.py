"""Times a stack of 4-bit layers under jax.jit, beside the same calls made directly, and bf16."""

import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import torch

import unmoat as um
import unmoat.jax
from unmoat._cli import layers
from unmoat._cli.benchmark import OURS, Benchmark, Result
from unmoat._cli.timing import Timer, summarise

_LAYERS = {"cuda": 32, "cpu": 4}  # on a GPU, a model's depth
_RUNS, _SECONDS_A_RUN = 7, 0.02


def _through(multiply: Callable[[Any, Any], Any], x: Any, weights: list[Any]) -> Any:
    for weight in weights:
        x = multiply(x, weight)
    return x


def _dense(x: Any, weight: Any) -> Any:
    return x @ weight.T


def _time(function: Any, *arguments: Any) -> Result:
    """By the host's clock, over calls that are queued back to back."""

    def run(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            last = function(*arguments)
        last.block_until_ready()
        return (time.perf_counter() - start) / calls

    run(3)
    calls = max(int(_SECONDS_A_RUN / run(1)), 1)
    return summarise([run(calls) * 1e6 for _ in range(_RUNS)])


def time_stack(
    bench: Benchmark, timer: Timer, shape: tuple[int, int], tokens: list[int]
) -> Iterator[Result]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs room too
    bench.report["versions"]["jax"] = jax.__version__
    depth, weights = _LAYERS[bench.device.type], []
    for index in range(depth):
        n, k = shape[::-1] if index % 2 else shape
        weights.append(um.quantize(layers.random_weight((n, k), bench.device) * 50 * k**-0.5))
    shared = jax.tree.map(jax.dlpack.from_dlpack, weights)
    decoded = [unmoat.jax.dequantize(q) for q in shared] if "bf16" in bench.peers else None
    jitted = jax.jit(_through, static_argnums=0)

    for m in tokens:
        x = torch.randn(m, shape[1], dtype=torch.bfloat16, device=bench.device)
        expected, given = _through(um.linear, x, weights), jax.dlpack.from_dlpack(x)
        ours = jitted.lower(unmoat.jax.linear, given, shared).compile()
        found = torch.from_numpy(np.asarray(ours(given, shared), np.float32))
        layers.check_close(found, expected.cpu(), layers.TOLERANCE)
        times = {
            OURS: _time(ours, given, shared),
            "direct": timer.measure(lambda _, x=x: _through(um.linear, x, weights), 1),  # type: ignore[misc]
            "bf16": decoded
            and _time(jitted.lower(_dense, given, decoded).compile(), given, decoded),
        }
        row = {
            "n": shape[0],
            "k": shape[1],
            "m": m,
            "layers": depth,
            "format": "nf4",
            "scales": "plain",
        }
        yield row | {
            who: result and {**result, "us": result["us"] / depth} for who, result in times.items()
        }
