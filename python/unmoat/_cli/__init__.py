"""The `unmoat` command. Each subcommand is a module with `run(arguments)`, imported on use."""

import argparse
import importlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from unmoat import __version__, allow_8bit_activations

_OPTIONAL = ("torch", "transformers", "accelerate", "huggingface_hub")
_LLAMAS = ("llama-3-8b", "smollm2-135m", "tiny")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _positive(text: str) -> int:
    if not re.fullmatch("[0-9]+", text) or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _shape(text: str) -> tuple[int, int]:
    if not re.fullmatch("[0-9]+x[0-9]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 14336x4096")
    n, k = map(_positive, text.split("x"))
    return n, k


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
        return text

    return parse


def _list_of(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [] if text == "none" else [parse(item) for item in text.split(",")]


def _add_command(commands: Any, name: str, module: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(module=module)
    return parser


def _add_device_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda[:N] or hip[:N] (default: PyTorch's first GPU)")
    parser.add_argument("--threads", type=_positive, help="CPU threads, for us and for the peers")


def _add_rounding_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--8bit-activations",
        dest="rounds",
        action="store_true",
        help="on the CPU, round activations: about twice as fast, for an error of about 1%%",
    )


def _add_choices(
    parser: argparse.ArgumentParser, option: str, default: str, others: str = "", about: str = ""
) -> None:
    """An option that takes a list."""
    choices = f"{default},{others}".strip(",").split(",")
    parser.add_argument(
        option,
        type=_list_of(_one_of(*choices)),
        default=default,
        help=f"{about}any of {','.join(choices)} (default: {default if others else 'all'})",
    )


def _add_bench_options(parser: argparse.ArgumentParser, peers: str | None, more: str = "") -> None:
    _add_device_options(parser)
    if peers:
        _add_choices(parser, "--peers", peers, more, about="none, or ")
    parser.add_argument("--json", action="store_true", help="JSON on stdout; tables on stderr")


def _add_kernel_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tokens", type=_list_of(_positive), help="M,... (default: by device)")
    parser.add_argument("--kernel", help="force this kernel; `unmoat doctor` lists them")


def _add_decoding_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--batches", type=_list_of(_positive), default="1,16", help="(default: %(default)s)"
    )
    parser.add_argument(
        "--tokens", type=_positive, default=24, help="steps to time (default: %(default)s)"
    )


def _add_checkpointing_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--no-checkpointing",
        dest="checkpointing",
        action="store_false",
        help="keep every layer's activations",
    )


def _add_gpt_oss_bench(suites: Any) -> None:
    summary = "time generation and LoRA steps on a GPT-OSS of random weights"
    parser = _add_command(suites, "gpt-oss", "bench_gpt_oss", summary)
    _add_bench_options(parser, "bf16")
    parser.add_argument(
        "--shape", choices=("20b", "120b", "tiny"), help="(default: 20b on a GPU, tiny on the CPU)"
    )
    _add_choices(parser, "--sections", "generate,static,lora")
    _add_decoding_options(parser)
    parser.add_argument(
        "--lora-batch",
        type=_shape,
        default="4x512",
        help="sequences x length (default: %(default)s)",
    )
    parser.add_argument(
        "--lora-steps", type=_positive, default=3, help="to time (default: %(default)s)"
    )
    _add_checkpointing_option(parser)


def _add_train_bench(suites: Any) -> None:
    summary = "time bitsandbytes programs with our plug-in on and off; defaults are by device"
    parser = _add_command(suites, "train", "bench_train", summary)
    parser.set_defaults(peers=["bitsandbytes"])
    _add_bench_options(parser, None)
    sections = ("generate", "qlora", "loss", "adam", "int8")
    parser.add_argument(
        "--sections", type=_list_of(_one_of(*sections)), help=f"any of {','.join(sections)}"
    )
    model = parser.add_mutually_exclusive_group()
    model.add_argument("--model", help="a folder or a hub name (default on the CPU: SmolLM2-135M)")
    model.add_argument(
        "--shape", choices=_LLAMAS, help="of random weights (default on a GPU: llama-3-8b)"
    )
    parser.add_argument("--dtype", choices=("bfloat16", "float32"), help="of the model")
    parser.add_argument("--length", type=_positive, help="tokens in a training step")
    parser.add_argument("--steps", type=_positive, default=5, help="to time (default: %(default)s)")
    parser.add_argument("--loss-steps", type=_positive, default=30, help="(default: %(default)s)")
    _add_checkpointing_option(parser)
    parser.add_argument("--parameters", type=_positive, help="for adam")
    parser.add_argument("--layers", type=_list_of(_shape), help="NxK,... for int8")
    parser.add_argument("--tokens", type=_list_of(_positive), help="M,... for int8")


def _add_sparse_bench(suites: Any) -> None:
    parser = _add_command(suites, "sparse", "bench_sparse", "time sparse linear algebra")
    _add_device_options(parser)
    parser.add_argument(
        "--peers",
        type=_list_of(_one_of("cusparse", "mkl", "scipy")),
        help="none, or any of cusparse,mkl,scipy (default: those for the device)",
    )
    _add_choices(parser, "--operations", "spmv,layouts,spmm,sddmm,spgemm,add,transpose,solve")
    _add_choices(parser, "--matrices", "stencil,banded,uniform,power-law")
    _add_choices(parser, "--sections", "speed,growth")
    parser.add_argument(
        "--entries", type=_positive, help="of SpMV's matrices; the others' scale with it"
    )
    parser.add_argument("--json", action="store_true", help="JSON on stdout; tables on stderr")


def _add_comm_bench(suites: Any) -> None:
    parser = _add_command(suites, "comm", "bench_comm", "time all_reduce and all_gather")
    parser.set_defaults(peers=[], threads=None)
    parser.add_argument("--device", help="cpu, cuda[:N] or hip[:N] (default: PyTorch's first GPU)")
    _add_choices(parser, "--sections", "mpi,gloo,gpu,scratch")
    numbers = _list_of(_positive)
    parser.add_argument("--ranks", type=numbers, help="N,... (default: 2; on a GPU, 2,4)")
    parser.add_argument("--sizes", type=numbers, help="BYTES,... (default: 8 to 256 MiB)")
    parser.add_argument("--json", action="store_true", help="JSON on stdout; tables on stderr")


def _add_bench(commands: Any) -> None:
    bench = commands.add_parser("bench", help="measure speed beside the peers")
    suites = bench.add_subparsers(required=True, metavar="SUITE")

    linear = _add_command(suites, "linear", "bench_linear", "time single layers")
    _add_rounding_option(linear)
    _add_bench_options(linear, "bf16,bitsandbytes", "int4,gemlite,humming")
    _add_kernel_options(linear)
    linear.add_argument("--layers", type=_list_of(_shape), help="NxK,... (default: eight layers)")
    _add_choices(linear, "--format", "nf4", "mxfp4,nvfp4,mxfp8,mxfp8_e5m2")
    _add_choices(linear, "--scales", "plain,nested", about="NF4's: ")
    _add_choices(linear, "--sections", "linear,codecs,host", "backward,jax")

    moe = _add_command(suites, "moe", "bench_moe", "time a block of GPT-OSS's experts")
    _add_bench_options(moe, "triton_kernels")
    _add_kernel_options(moe)
    _add_choices(moe, "--shapes", "20b", "120b,tiny")
    _add_choices(moe, "--routings", "even,skewed")
    _add_choices(moe, "--directions", "forward,backward")
    _add_choices(moe, "--peer-layouts", "plain,padded", about="the peer's best of ")

    generate = _add_command(suites, "generate", "bench_generate", "time a model of random weights")
    _add_bench_options(generate, "bf16,bitsandbytes")
    generate.add_argument(
        "--shape",
        choices=_LLAMAS,
        help="(default: llama-3-8b on a GPU, smollm2-135m on the CPU)",
    )
    _add_decoding_options(generate)
    generate.add_argument("--nested", action="store_true", help="quantise the scales too")

    _add_gpt_oss_bench(suites)
    _add_train_bench(suites)
    _add_sparse_bench(suites)
    _add_comm_bench(suites)

    random = _add_command(suites, "random", "bench_random", "time random numbers")
    _add_bench_options(random, "torch,numpy")
    random.add_argument("--count", type=_positive, help="(default: 2^28 on a GPU, 2^22 on the CPU)")


def _add_checkpoint_commands(commands: Any) -> None:
    source = "a folder, a safetensors file or a hub name"
    destination = "a new folder, or a new file that ends in .safetensors"
    dtypes = ("bfloat16", "float16", "float32")

    quantize = _add_command(commands, "quantize", "quantize", "quantise a checkpoint")
    quantize.add_argument("source", metavar="SRC", help=source)
    quantize.add_argument("destination", metavar="DST", type=Path, help=destination)
    quantize.add_argument(
        "--format",
        choices=("nf4", "fp4", "int8", "mxfp4"),
        help="(default: nf4; for GPT-OSS, mxfp4)",
    )
    quantize.add_argument("--block", type=_positive, help="weights to a scale (default: 64)")
    quantize.add_argument("--nested", action="store_true", help="quantise the scales too")
    quantize.add_argument(
        "--skip", type=_list_of(str), default=[], metavar="MODULE,...", help="leave these dense too"
    )

    dequantize = _add_command(commands, "dequantize", "dequantize", "decode a checkpoint")
    dequantize.add_argument("source", metavar="SRC", help=source)
    dequantize.add_argument("destination", metavar="DST", type=Path, help=destination)
    dequantize.add_argument("--dtype", choices=dtypes, help="(default: the original's)")

    merge = _add_command(commands, "merge", "merge", "merge a LoRA adapter into its decoded base")
    merge.add_argument("base", metavar="BASE", help=source)
    merge.add_argument("adapter", metavar="ADAPTER", help="a folder or a hub name")
    merge.add_argument("destination", metavar="DST", type=Path, help=destination)
    merge.add_argument("--dtype", choices=dtypes, help="(default: bfloat16, or BASE's float16)")

    inspect = _add_command(commands, "inspect", "inspect", "list each weight's format and size")
    inspect.add_argument("source", metavar="SRC", help=source)
    inspect.add_argument("--against", metavar="ORIGINAL", help="add the errors against this")
    inspect.add_argument("--json", action="store_true", help="print JSON")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="unmoat", description="Fast 4-bit kernels for CPUs and GPUs.")
    parser.add_argument("--version", action="version", version=f"unmoat {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    doctor = _add_command(commands, "doctor", "doctor", "list the devices and test their kernels")
    doctor.add_argument("--json", action="store_true", help="print JSON")

    generate = _add_command(commands, "generate", "generate", "write text with a model in 4 bits")
    generate.add_argument("model", metavar="MODEL", help="a folder or a hub name")
    generate.add_argument("--prompt", required=True, metavar="TEXT")
    generate.add_argument(
        "--tokens", type=_positive, default=64, help="at most this many (default: %(default)s)"
    )
    generate.add_argument(
        "--compare", action="store_true", help="also print kernels, memory and speed beside bf16"
    )
    _add_device_options(generate)
    _add_rounding_option(generate)

    _add_checkpoint_commands(commands)
    _add_bench(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        with allow_8bit_activations(getattr(arguments, "rounds", False)):
            status: int = importlib.import_module(f"{__name__}.{arguments.module}").run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("UNMOAT_TRACEBACK"):
            raise
        message = one_line(error)
        if isinstance(error, ModuleNotFoundError) and error.name in _OPTIONAL:
            message += "; install it with: pip install 'unmoat[transformers]'"
        print(f"unmoat: {message}", file=sys.stderr)
        return 1
    return status


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split()) or type(error).__name__
