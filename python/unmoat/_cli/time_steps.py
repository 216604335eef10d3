"""Times a whole model, one step at a time."""

import itertools
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from unmoat._cli.benchmark import Result
from unmoat._cli.decoding import StaticDecoder
from unmoat._cli.llama_decoder import LlamaDecoder
from unmoat._cli.machine import wait
from unmoat._cli.timing import Recorder, summarise

PROMPT_TOKENS = 32
_UNTIMED_STEPS = 2


def random_tokens(model: Any, batch: int, length: int) -> Tensor:
    generator = torch.Generator().manual_seed(batch)
    tokens = torch.randint(model.config.vocab_size, (batch, length), generator=generator)
    return tokens.to(model.device)


def _now(device: torch.device) -> float:
    wait(device)
    return time.perf_counter()


def _speed(moments: list[float], tokens_in_step: int) -> Result:
    """From the median step."""
    times = [(end - start) * 1e6 for start, end in itertools.pairwise(moments)]
    result = summarise(times[_UNTIMED_STEPS:])
    return {**result, "tokens_per_second": tokens_in_step * 1e6 / result["us"]}


def time_steps(
    step: Callable[[], object], device: torch.device, steps: int, tokens_in_step: int
) -> Result:
    """Like a real server, it waits for each step."""
    moments = [_now(device)]
    for _ in range(steps + _UNTIMED_STEPS):
        step()
        moments.append(_now(device))
    return _speed(moments, tokens_in_step)


def time_generate(model: Any, prompt: Tensor, steps: int) -> Result:
    moments = []

    def note_step(tokens: Tensor, scores: Tensor) -> Tensor:
        moments.append(_now(prompt.device))
        return scores

    model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=1 + _UNTIMED_STEPS + steps,
        do_sample=False,
        logits_processor=[note_step],
    )
    return _speed(moments, len(prompt))


@torch.no_grad()
def time_static(model: Any, prompt: Tensor, steps: int) -> Result:
    kind = LlamaDecoder if LlamaDecoder.takes(model) else StaticDecoder
    decoder = kind(model, prompt, steps + _UNTIMED_STEPS)
    if not prompt.is_cuda:
        return time_steps(decoder.step, prompt.device, steps, len(prompt))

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
    speed = time_steps(graph.replay, prompt.device, steps, len(prompt))
    return {**speed, "same_tokens_as_uncaptured": same_tokens}
