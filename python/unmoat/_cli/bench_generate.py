"""`unmoat bench generate`: decoding speed of a Llama with random weights."""

import argparse
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM

from unmoat._cli import peer
from unmoat._cli.benchmark import OURS, Benchmark, Result, cell
from unmoat._cli.decoding import EagerDecoder
from unmoat._cli.llama import llama_config
from unmoat._cli.models import watch_kernels, weight_bytes
from unmoat._cli.time_steps import PROMPT_TOKENS, random_tokens, time_static, time_steps
from unmoat.torch import Linear4bit, quantize_model


def build_model(shape: str, device: torch.device) -> Any:
    with device:
        return AutoModelForCausalLM.from_config(llama_config(shape), dtype=torch.bfloat16).eval()


def _time_eager(model: Any, prompt: Tensor, steps: int) -> Result:
    decoder = EagerDecoder(model, prompt)
    with watch_kernels(model) as kernels:
        decoder.step()
    speed = time_steps(decoder.step, prompt.device, steps, len(prompt))
    return {**speed, "kernels": sorted(kernels[len(prompt)])}


def _time_model(bench: Benchmark, who: str, model: Any, size: int, options: Any) -> None:
    on_gpu = bench.device.type == "cuda"
    steps = max(options.tokens, 2)
    for batch in options.batches:
        prompt = random_tokens(model, batch, PROMPT_TOKENS)
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
        eager = bench.attempt(who, f"batch {batch}, eager", _time_eager, model, prompt, steps)
        peak = torch.cuda.max_memory_allocated() if on_gpu else None
        static = bench.attempt(who, f"batch {batch}, static", time_static, model, prompt, steps)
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
        f"\nTokens a second for {shape} after {PROMPT_TOKENS} tokens of prompt; "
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
