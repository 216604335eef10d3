"""`unmoat bench generate`: decoding speed of a Llama with random weights."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig

from unmoat._cli import peer
from unmoat._cli.benchmark import OURS, Benchmark, Result, cell
from unmoat._cli.decoding import EagerDecoder, StaticDecoder
from unmoat._cli.machine import wait
from unmoat._cli.models import watch_kernels, weight_bytes
from unmoat._cli.timing import Recorder, summarise
from unmoat.torch import Linear4bit, quantize_model

_FIELDS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
)
_SHAPES = {
    "llama-3-8b": (4096, 14336, 32, 32, 8, 128256),
    "smollm2-135m": (576, 1536, 30, 9, 3, 49152),
    "tiny": (128, 256, 2, 4, 2, 256),
}
_PROMPT_TOKENS = 32
_UNTIMED_STEPS = 2


def build_model(shape: str, device: torch.device) -> Any:
    config = LlamaConfig(**dict(zip(_FIELDS, _SHAPES[shape], strict=True)))
    with device:
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def _speed(step: Callable[[], object], prompt: Tensor, steps: int) -> Result:
    """From the median step. Like a real server, it waits for each token."""
    times = []
    for _ in range(steps + _UNTIMED_STEPS):
        wait(prompt.device)
        start = time.perf_counter()
        step()
        wait(prompt.device)
        times.append((time.perf_counter() - start) * 1e6)
    result = summarise(times[_UNTIMED_STEPS:])
    return {**result, "tokens_per_second": len(prompt) * 1e6 / result["us"]}


def _time_eager(model: Any, prompt: Tensor, steps: int) -> Result:
    decoder = EagerDecoder(model, prompt)
    with watch_kernels(model) as kernels:
        decoder.step()
    return {**_speed(decoder.step, prompt, steps), "kernels": sorted(kernels[len(prompt)])}


def _time_static(model: Any, prompt: Tensor, steps: int) -> Result:
    decoder = StaticDecoder(model, prompt, steps + _UNTIMED_STEPS)
    if not prompt.is_cuda:
        return _speed(decoder.step, prompt, steps)

    def tokens_after_two(step: Callable[[], object]) -> Tensor:
        decoder.rewind()
        step()
        step()
        tokens = decoder.tokens.clone()
        decoder.rewind()
        return tokens

    expected = tokens_after_two(decoder.step)
    graph = Recorder().record(decoder.step, decoder.step)
    same_tokens = torch.equal(tokens_after_two(graph.replay), expected)
    return {**_speed(graph.replay, prompt, steps), "same_tokens_as_uncaptured": same_tokens}


def _time_model(bench: Benchmark, who: str, model: Any, size: int, options: Any) -> None:
    on_gpu = bench.device.type == "cuda"
    steps = max(options.tokens, 2)
    for batch in options.batches:
        generator = torch.Generator().manual_seed(batch)
        shape = (batch, _PROMPT_TOKENS)
        prompt = torch.randint(model.config.vocab_size, shape, generator=generator).to(bench.device)
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
        eager = bench.attempt(who, f"batch {batch}, eager", _time_eager, model, prompt, steps)
        peak = torch.cuda.max_memory_allocated() if on_gpu else None
        static = bench.attempt(who, f"batch {batch}, static", _time_static, model, prompt, steps)
        row = {"model": who, "batch": batch, "weight_bytes": size, "peak_bytes": peak}
        bench.report["generate"].append({**row, "eager": eager, "static": static})
        differs = static and static.get("same_tokens_as_uncaptured") is False
        bench.say(
            f"{who:<13}{batch:>6}"
            + "".join(
                cell(result and result["tokens_per_second"], 10) for result in (eager, static)
            )
            + cell(size / 1e9, 13, ".3f")
            + cell(peak and peak / 1e9, 10, ".3f")
            + f"  {', '.join(eager['kernels']) if eager else ''}"
            + (" (the graph gave OTHER TOKENS than the same steps uncaptured)" if differs else "")
        )


def _hand_to_bitsandbytes(model: Any) -> Any:
    for name, module in list(model.named_modules()):
        if isinstance(module, Linear4bit):
            model.set_submodule(name, peer.twin(module))
    return model


@torch.no_grad()
def run(arguments: argparse.Namespace) -> int:
    bench = Benchmark(arguments)
    on_gpu = bench.device.type == "cuda"
    shape = arguments.shape or ("llama-3-8b" if on_gpu else "smollm2-135m")
    bench.report |= {"shape": shape, "nested": arguments.nested, "generate": []}
    # One model becomes each contender in turn, so that only one is in memory.
    model = build_model(shape, bench.device)
    bench.say(
        f"\nTokens a second for {shape} after {_PROMPT_TOKENS} tokens of prompt; "
        f"static has a fixed cache{' and runs in a CUDA graph' if on_gpu else ''}."
    )
    bench.say(
        f"{'batch':>19}{'eager':>10}{'static':>10}{'weights, GB':>13}{'peak, GB':>10}  kernels"
    )
    if "bf16" in bench.peers:
        bench.attempt(
            "bf16", "set-up", _time_model, bench, "bf16", model, weight_bytes(model), arguments
        )
    if (
        bench.attempt(OURS, "quantising", quantize_model, model, "nf4", 64, arguments.nested)
        is None
    ):
        return bench.finish()
    size = weight_bytes(model)
    bench.attempt(OURS, "set-up", _time_model, bench, OURS, model, size, arguments)
    who = "bitsandbytes"
    if who in bench.peers and bench.attempt(who, "loading", _hand_to_bitsandbytes, model):
        bench.attempt(who, "set-up", _time_model, bench, who, model, size, arguments)
    return bench.finish()
