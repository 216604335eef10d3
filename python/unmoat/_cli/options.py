"""Kinds of argument, and options that several commands take."""

import argparse
import re
from collections.abc import Callable
from typing import Any


def positive(text: str) -> int:
    if not re.fullmatch("[0-9]+", text) or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def shape(text: str) -> tuple[int, int]:
    if not re.fullmatch("[0-9]+x[0-9]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 14336x4096")
    n, k = map(positive, text.split("x"))
    return n, k


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
        return text

    return parse


def list_of(parse: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [] if text == "none" else [parse(item) for item in text.split(",")]


def add_command(commands: Any, name: str, module: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(module=module)
    return parser


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda[:N] or hip[:N] (default: PyTorch's first GPU)")


def add_device_options(parser: argparse.ArgumentParser) -> None:
    add_device_option(parser)
    parser.add_argument("--threads", type=positive, help="CPU threads, for us and for the peers")


def add_rounding_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--8bit-activations",
        dest="rounds",
        action="store_true",
        help="on the CPU, round activations: often faster, for an error of about 1%%",
    )


def add_choices(
    parser: argparse.ArgumentParser, option: str, default: str, others: str = "", about: str = ""
) -> None:
    """An option that takes a list."""
    choices = f"{default},{others}".strip(",").split(",")
    parser.add_argument(
        option,
        type=list_of(one_of(*choices)),
        default=default,
        help=f"{about}any of {','.join(choices)} (default: {default if others else 'all'})",
    )
