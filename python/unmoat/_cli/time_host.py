"""Times what one eager call of a layer costs the host."""

import time

import torch
from torch import nn

from unmoat._cli import layers, peer
from unmoat._cli.benchmark import OURS, Benchmark, Result
from unmoat._cli.machine import wait
from unmoat._cli.timing import summarise
from unmoat.torch import Linear4bit

_ROUNDS = 15
_CALLS = 100  # too few to fill the launch queue, so the host never waits for the GPU


def _time_calls(layer: nn.Module, x: torch.Tensor) -> float:
    wait(x.device)
    start = time.perf_counter()
    for _ in range(_CALLS):
        layer(x)
    return (time.perf_counter() - start) * 1e6 / _CALLS


def _working_twin(layer: Linear4bit, x: torch.Tensor) -> nn.Module:
    twin = peer.twin(layer)
    twin(x)
    return twin


def time_host(bench: Benchmark, scales: str) -> Result:
    # The CPU does the product too, so there it must be negligible.
    size = 4096 if bench.device.type == "cuda" else 64
    dense = nn.Linear(size, size, False, bench.device, torch.bfloat16)
    x = torch.randn(1, size, dtype=torch.bfloat16, device=bench.device)
    ours = layers.quantized_layer(dense.weight, scales == "nested")
    modules: dict[str, nn.Module | None] = {OURS: ours, "bf16": dense}
    if "bitsandbytes" in bench.peers:
        modules["bitsandbytes"] = bench.attempt("bitsandbytes", "host time", _working_twin, ours, x)
    timed = {name: module for name, module in modules.items() if module is not None}
    # Taking turns spreads any drift of the host evenly. The first round is a warm-up.
    rounds = [{name: _time_calls(m, x) for name, m in timed.items()} for _ in range(_ROUNDS + 1)]
    results = {name: summarise([times[name] for times in rounds[1:]]) for name in timed}
    return {
        "n": size,
        "k": size,
        "format": "nf4",
        "scales": scales,
        "bitsandbytes": None,
        **results,
    }
