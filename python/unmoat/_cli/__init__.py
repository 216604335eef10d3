"""The `unmoat` command. Each subcommand is a module with `run(arguments)`, imported on use."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from unmoat import __version__, allow_8bit_activations
from unmoat._cli.bench_options import add_bench
from unmoat._cli.options import (
    add_command,
    add_device_options,
    add_rounding_option,
    list_of,
    positive,
)

_OPTIONAL = ("torch", "transformers", "accelerate", "huggingface_hub")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _add_checkpoint_commands(commands: Any) -> None:
    source = "a folder, a safetensors file or a hub name"
    destination = "a new folder, or a new file that ends in .safetensors"
    dtypes = ("bfloat16", "float16", "float32")

    quantize = add_command(commands, "quantize", "quantize", "quantise a checkpoint")
    quantize.add_argument("source", metavar="SRC", help=source)
    quantize.add_argument("destination", metavar="DST", type=Path, help=destination)
    quantize.add_argument(
        "--format",
        choices=("nf4", "fp4", "int8", "mxfp4"),
        help="(default: nf4; for GPT-OSS, mxfp4)",
    )
    quantize.add_argument("--block", type=positive, help="weights to a scale (default: 64)")
    quantize.add_argument("--nested", action="store_true", help="quantise the scales too")
    quantize.add_argument(
        "--skip", type=list_of(str), default=[], metavar="MODULE,...", help="leave these dense too"
    )

    dequantize = add_command(commands, "dequantize", "dequantize", "decode a checkpoint")
    dequantize.add_argument("source", metavar="SRC", help=source)
    dequantize.add_argument("destination", metavar="DST", type=Path, help=destination)
    dequantize.add_argument("--dtype", choices=dtypes, help="(default: the original's)")

    merge = add_command(commands, "merge", "merge", "merge a LoRA adapter into its decoded base")
    merge.add_argument("base", metavar="BASE", help=source)
    merge.add_argument("adapter", metavar="ADAPTER", help="a folder or a hub name")
    merge.add_argument("destination", metavar="DST", type=Path, help=destination)
    merge.add_argument("--dtype", choices=dtypes, help="(default: bfloat16, or BASE's float16)")

    inspect = add_command(commands, "inspect", "inspect", "list each weight's format and size")
    inspect.add_argument("source", metavar="SRC", help=source)
    inspect.add_argument("--against", metavar="ORIGINAL", help="add the errors against this")
    inspect.add_argument("--json", action="store_true", help="print JSON")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="unmoat", description="Fast 4-bit kernels for CPUs and GPUs.")
    parser.add_argument("--version", action="version", version=f"unmoat {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    doctor = add_command(commands, "doctor", "doctor", "list the devices and test their kernels")
    doctor.add_argument("--json", action="store_true", help="print JSON")

    generate = add_command(commands, "generate", "generate", "write text with a model in 4 bits")
    generate.add_argument("model", metavar="MODEL", help="a folder or a hub name")
    generate.add_argument("--prompt", required=True, metavar="TEXT")
    generate.add_argument(
        "--tokens", type=positive, default=64, help="at most this many (default: %(default)s)"
    )
    generate.add_argument(
        "--compare", action="store_true", help="also print kernels, memory and speed beside bf16"
    )
    add_device_options(generate)
    add_rounding_option(generate)

    _add_checkpoint_commands(commands)
    add_bench(commands)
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
