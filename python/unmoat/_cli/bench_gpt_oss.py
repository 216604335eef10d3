"""`unmoat bench gpt-oss`: generation and LoRA steps, packed and as transformers dequantises it."""

import argparse
import gc
from collections.abc import Callable
from typing import Any

import torch

import unmoat.torch
from unmoat._cli import gpt_oss
from unmoat._cli.benchmark import OURS, Benchmark, Result, cell
from unmoat._cli.models import weight_bytes
from unmoat._cli.time_steps import PROMPT_TOKENS, random_tokens, time_generate, time_static
from unmoat._cli.time_training import RANK, time_lora


def _describe(row: Result) -> str:
    note = ""
    if "losses" in row:
        note = f"  loss {row['losses'][0]:.3f} to {row['losses'][-1]:.3f}"
    if row.get("same_tokens_as_uncaptured") is False:
        note = "  the graph gave OTHER TOKENS than the same steps uncaptured"
    return (
        "{model:<8}{section:<10}{batch:>6}{tokens_per_second:>12.1f}".format(**row)
        + cell(row["weight_bytes"] / 1e9, 13, ".2f")
        + cell(row["peak_bytes"] and row["peak_bytes"] / 1e9, 10, ".2f")
        + note
    )


def _run_model(bench: Benchmark, who: str, shape: str, options: argparse.Namespace) -> None:
    on_gpu = bench.device.type == "cuda"
    build = gpt_oss.packed_model if who == OURS else gpt_oss.dequantized_model
    model = build(shape, bench.device)
    size, steps = weight_bytes(model), max(options.tokens, 2)
    if who == OURS:
        bench.report["experts_error"] = gpt_oss.check_experts(model)

    def measure(section: str, batch: int, work: Callable[..., Result], *arguments: Any) -> None:
        gc.collect()
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
        if result := bench.attempt(who, f"{section}, batch {batch}", work, model, *arguments):
            row = {"model": who, "section": section, "batch": batch, "weight_bytes": size, **result}
            row["peak_bytes"] = torch.cuda.max_memory_allocated() if on_gpu else None
            bench.report["gpt_oss"].append(row)
            bench.say(_describe(row))

    for section, work in (("generate", time_generate), ("static", time_static)):
        for batch in options.batches if section in options.sections else ():
            measure(section, batch, work, random_tokens(model, batch, PROMPT_TOKENS), steps)
    if "lora" in options.sections:
        training = (options.lora_batch, max(options.lora_steps, 2), options.checkpointing)
        measure("lora", options.lora_batch[0], time_lora, *training)


def run(arguments: argparse.Namespace) -> int:
    bench = Benchmark(arguments)
    on_gpu = bench.device.type == "cuda"
    shape = arguments.shape or ("20b" if on_gpu else "tiny")
    unmoat.torch.install()
    bench.report |= {"shape": shape, "gpt_oss": []}
    bench.report["lora"] = {
        "rank": RANK,
        "length": arguments.lora_batch[1],
        "checkpointing": arguments.checkpointing,
    }
    bench.say(
        f"\nGPT-OSS {shape} with random weights; bf16 is transformers' dequantised model.\n"
        f"generate  transformers' own loop, after {PROMPT_TOKENS} tokens of prompt\n"
        f"static    a fixed cache{' and a CUDA graph' if on_gpu else ''}\n"
        f"lora      AdamW steps on sequences of {arguments.lora_batch[1]}, rank {RANK} on "
        "attention and experts, "
        f"{'with' if arguments.checkpointing else 'no'} gradient checkpointing\n"
    )
    bench.say(f"{'batch':>24}{'tokens/s':>12}{'weights, GB':>13}{'peak, GB':>10}")
    for who in (OURS, *bench.peers):
        bench.attempt(who, "set-up", _run_model, bench, who, shape, arguments)
        gc.collect()
        if on_gpu:
            torch.cuda.empty_cache()
    return bench.finish()
