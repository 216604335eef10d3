"""`unmoat generate`: greedy text from a model in 4 bits."""

import argparse
import itertools
import statistics
import sys
import time
from typing import Any

import torch
import transformers

import unmoat.torch
from unmoat import _devices
from unmoat._cli import one_line
from unmoat._cli.llama_decoder import LlamaDecoder
from unmoat._cli.machine import choose_device
from unmoat._cli.models import watch_kernels, weight_bytes
from unmoat._cli.timing import Recorder

_TIMED_TOKENS = 16
_TIMED_RUNS = 3


def _encode(tokenizer: Any, prompt: str) -> Any:
    if not tokenizer.chat_template:
        return tokenizer(prompt, return_tensors="pt")
    return tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}],
        add_generation_prompt=True,
        return_dict=True,
        return_tensors="pt",
    )


def _room(model: Any, prompt_tokens: int) -> int:
    """How many tokens may follow the prompt."""
    positions = getattr(model.config, "max_position_embeddings", None) or sys.maxsize
    if prompt_tokens + 2 > positions:
        raise ValueError(
            f"the prompt has {prompt_tokens} tokens, too many for {positions} positions"
        )
    return int(positions - prompt_tokens)


class _Stopwatch:
    """A streamer that notes when each token reaches the host."""

    def __init__(self) -> None:
        self.moments: list[float] = []

    def put(self, tokens: torch.Tensor) -> None:
        self.moments.append(time.perf_counter())

    def end(self) -> None:
        del self.moments[0]  # the prompt


def _generate(model: Any, prompt: torch.Tensor, count: int, streamer: Any, may_end: bool) -> None:
    settings = model.generation_config
    if not LlamaDecoder.takes(model) or settings.repetition_penalty not in (None, 1):
        options = {"max_new_tokens": count, "min_new_tokens": 0 if may_end else count}
        mask = torch.ones_like(prompt)
        model.generate(prompt, attention_mask=mask, do_sample=False, streamer=streamer, **options)
        return
    decoder = LlamaDecoder(model, prompt, count)
    step = decoder.step
    if prompt.is_cuda:
        step = Recorder().record(decoder.step, decoder.step).replay
        decoder.rewind()
    ends = torch.tensor(
        settings.eos_token_id if may_end and settings.eos_token_id is not None else -1
    )
    streamer.put(prompt.cpu())
    for written in range(1, count + 1):
        token = decoder.tokens[0].cpu()
        streamer.put(token)
        if written == count or (ends == token).any():
            break
        step()
    streamer.end()


def _step_seconds(model: Any, prompt: torch.Tensor, tokens: int) -> list[float]:
    watch = _Stopwatch()
    _generate(model, prompt, tokens, watch, may_end=False)
    return [after - before for before, after in itertools.pairwise(watch.moments)]


def _load_bf16(source: str, device: torch.device) -> Any:
    if getattr(transformers.AutoConfig.from_pretrained(source), "quantization_config", None):
        return unmoat.torch.load(source, device).dequantize()
    return transformers.AutoModelForCausalLM.from_pretrained(
        source, dtype=torch.bfloat16, device_map={"": device}
    )


def _compare(source: str, model: Any, prompt: torch.Tensor, kernels: dict[int, set[str]]) -> None:
    models = {"4-bit": model, "bf16": _load_bf16(source, prompt.device)}
    steps = min(_TIMED_TOKENS, _room(model, prompt.shape[1]))
    seconds: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(_TIMED_RUNS):  # in turns, so that both meet the same noise
        for name, timed in models.items():
            seconds[name] += _step_seconds(timed, prompt, steps)

    info = _devices.describe(_devices.parse(prompt.device))
    print(f"\ndevice: {info['device']}, {info['name']}")
    for tokens, names in sorted(kernels.items()):
        stage = "decoding" if tokens == 1 else f"the prompt of {tokens} tokens"
        print(f"kernel: {', '.join(sorted(names))} for {stage}")
    print(f"\n{'':<8}{'memory, MB':>12}{'tokens a second':>18}")
    for name, timed in models.items():
        speed = 1 / statistics.median(seconds[name])
        print(f"{name:<8}{weight_bytes(timed) / 1e6:>12.1f}{speed:>18.1f}")


@torch.no_grad()
def run(arguments: argparse.Namespace) -> int:
    if not arguments.prompt:
        raise ValueError("the prompt is empty")
    device = choose_device(arguments)
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    try:
        model = unmoat.torch.load(arguments.model, device)
        tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot open {arguments.model}: {one_line(error)}") from error

    prompt = _encode(tokenizer, arguments.prompt)["input_ids"].to(device)
    if prompt.numel() == 0:
        raise ValueError(f"the tokenizer of {arguments.model} finds no tokens in the prompt")
    count = min(arguments.tokens, _room(model, prompt.shape[1]))
    printer = transformers.TextStreamer(
        tokenizer, skip_prompt=bool(tokenizer.chat_template), skip_special_tokens=True
    )
    with watch_kernels(model) as kernels:
        _generate(model, prompt, count, printer, may_end=True)
    if arguments.compare:
        _compare(arguments.model, model, prompt, kernels)
    return 0
