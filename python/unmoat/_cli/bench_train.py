"""`unmoat bench train`: programs written for bitsandbytes, with our plug-in on and off."""

import argparse
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from unmoat._cli import contest, layers, qlora, tables, time_eight_bit
from unmoat._cli.benchmark import OURS, Benchmark, Result, cell
from unmoat._cli.contest import SIDES, STOCK, Case, Step
from unmoat._cli.decoding import EagerDecoder
from unmoat._cli.time_steps import PROMPT_TOKENS, random_tokens
from unmoat._cli.train_goals import judge_training

_SECTIONS = ("generate", "qlora", "loss", "adam", "int8")
_DEFAULTS = {
    "cuda": {
        "sections": ["generate", "qlora", "adam", "int8"],
        "length": 512,
        "parameters": 2**26,
        "tokens": [1, 4, 8, 16, 512, 4096],
    },
    "cpu": {"sections": ["qlora", "loss"], "length": 128, "parameters": 2**24, "tokens": [1, 16]},
}
_CPU_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_BATCH = 16
_LOSS_BATCHES = 5  # few enough that the loss falls
# Each layer of a random model amplifies rounding; a wrong product gives more than 1.
_LOGIT_TOLERANCE = 0.25
_LOSS_TOLERANCE = 0.02


class _Suite:
    """A method for each section, which yields its rows."""

    def __init__(self, bench: Benchmark, options: argparse.Namespace) -> None:
        self._bench, self._options = bench, options

    @functools.cached_property
    def _model(self) -> Any:
        place = (self._bench.device, getattr(torch, self._options.dtype))
        with contest.switched(OURS):
            if self._options.model:
                return qlora.load_model(self._options.model, *place)
            return qlora.random_model(self._options.shape, *place)

    @functools.cached_property
    def _tuner(self) -> qlora.Tuner:
        return qlora.Tuner(self._model, self._options.checkpointing)

    def _batches(self, count: int) -> Tensor:
        return qlora.batches(self._model, self._options.model, count, self._options.length)

    def _decoding(self) -> Step:
        prompt = random_tokens(self._model.eval(), _BATCH, PROMPT_TOKENS)
        with torch.no_grad():
            decoder = EagerDecoder(self._model, prompt)

        @torch.no_grad()
        def step() -> Tensor:
            decoder.tokens = prompt[:, :1]  # or a near tie would send the sides different ways
            return decoder.step()

        return step

    def generate(self) -> Iterator[Result]:
        case = Case(
            "token", self._decoding, _LOGIT_TOLERANCE, 3 * self._options.steps, weighed=True
        )
        yield contest.compare(self._bench, case)
        _ = self._tuner
        yield contest.compare(self._bench, case._replace(name="token, with adapters"))

    def qlora(self) -> Iterator[Result]:
        tuner, batches = self._tuner, self._batches(1)

        def training(update: bool) -> Step:
            return tuner.losses(batches, update).__next__

        case = Case(
            "step", lambda: training(True), _LOSS_TOLERANCE, self._options.steps, weighed=True
        )
        yield {**contest.compare(self._bench, case), "updates": True}
        if batches.is_cpu:  # where bitsandbytes' optimizer is slow enough to hide the rest
            case = case._replace(
                name="step, without the optimizer", prepare=lambda: training(False)
            )
            yield {**contest.compare(self._bench, case), "updates": False}

    def loss(self) -> Iterator[Result]:
        tuner, batches, row = self._tuner, self._batches(_LOSS_BATCHES), {}
        for who in SIDES:
            with contest.switched(who):
                losses = itertools.islice(tuner.losses(batches), self._options.loss_steps)
                row[who] = [loss.item() for loss in losses]
        yield row

    def adam(self) -> Iterator[Result]:
        for dtype in ("bfloat16", "float32"):
            yield time_eight_bit.time_adam(self._bench, self._options.parameters, dtype)

    def int8(self) -> Iterator[Result]:
        for shape in self._options.layers or layers.MAIN:
            yield from time_eight_bit.time_int8(self._bench, shape, self._options.tokens)


def _describe(row: Result) -> str:
    if "case" not in row:
        return "\n".join(
            f"loss, {who:<13}" + " ".join(f"{loss:.3f}" for loss in row[who]) for who in SIDES
        )
    on, off = row[OURS] or {}, row[STOCK] or {}
    line = f"{row['case']:<28}"
    for measure in ("busy_us", "wall_us"):
        line += cell(on.get(measure), 12) + cell(off.get(measure), 12)
        line += cell(contest.ratio(row, measure), 7, ".2f")
    for side in (on, off):
        line += cell(side.get("peak_bytes") and side["peak_bytes"] / 1e9, 8, ".3f")
    if "copy_us" in row:
        shares = (cell(side.get("share_of_copy"), 0, ".0%") for side in (on, off))
        line += "  {} and {} of copy bandwidth".format(*shares)
    return line


def _run_section(bench: Benchmark, suite: _Suite, section: str) -> None:
    for row in getattr(suite, section)():
        bench.report[section].append(row)
        bench.say(_describe(row))


def _say_heading(bench: Benchmark, options: argparse.Namespace) -> None:
    about = {
        "generate": f"a token at batch {_BATCH}, after {PROMPT_TOKENS} of prompt"
        + ("; bitsandbytes does not repack" if bench.device.type == "cpu" else ""),
        "qlora": f"a step on {options.length} tokens, "
        f"{'with' if options.checkpointing else 'no'} gradient checkpointing",
        "loss": f"{options.loss_steps} steps on {_LOSS_BATCHES} sequences in turn",
        "adam": f"a step of Adam8bit on {options.parameters} parameters",
        "int8": f"Linear8bitLt in f16, with threshold {time_eight_bit.THRESHOLD:g} and "
        f"{time_eight_bit.OUTLIER_COLUMNS} outlier columns",
    }
    model = options.model or f"{options.shape} of random weights"
    bench.say(f"\n{model} in {options.dtype}; {qlora.SETTING}.")
    for section in options.sections:
        bench.say(f"{section:<10}{about[section]}")
    busy = "GPU" if bench.device.type == "cuda" else "CPU"
    bench.say(f"\n{f'{busy} time, us':>52}{'wall time, us':>31}{'peak, GB':>23}")
    bench.say(" " * 28 + f"{'on':>12}{'off':>12}{'x':>7}" * 2 + f"{'on':>8}{'off':>8}")


def run(arguments: argparse.Namespace) -> int:
    bench = Benchmark(arguments)
    on_gpu = bench.device.type == "cuda"
    for name, value in _DEFAULTS[bench.device.type].items():
        setattr(arguments, name, getattr(arguments, name) or value)
    if not (arguments.model or arguments.shape):
        arguments.model, arguments.shape = (None, "llama-3-8b") if on_gpu else (_CPU_MODEL, None)
    # Without instructions for it, PyTorch multiplies in bf16 many times slower than in f32.
    has_bf16 = on_gpu or any("bf16" in name for name in bench.report["device"]["features"])
    arguments.dtype = arguments.dtype or ("bfloat16" if has_bf16 else "float32")
    arguments.steps = max(arguments.steps, 2)
    # In this order, since adapters stay in the model.
    arguments.sections = [section for section in _SECTIONS if section in arguments.sections]
    bench.report |= {
        name: getattr(arguments, name) for name in ("model", "shape", "dtype", "length")
    }
    bench.report |= {"checkpointing": arguments.checkpointing, **{s: [] for s in _SECTIONS}}
    _say_heading(bench, arguments)
    suite = _Suite(bench, arguments)
    for section in arguments.sections:
        bench.attempt(OURS, section, _run_section, bench, suite, section)
    tables.say_goals(bench, judge_training(bench.report, on_gpu))
    return bench.finish()
