"""The options of `unmoat bench`."""

import argparse
from typing import Any

from unmoat._cli.options import (
    add_choices,
    add_command,
    add_device_option,
    add_device_options,
    add_rounding_option,
    list_of,
    one_of,
    positive,
    shape,
)

_LLAMAS = ("llama-3-8b", "smollm2-135m", "tiny")


def _add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="JSON on stdout; tables on stderr")


def _add_bench_options(parser: argparse.ArgumentParser, peers: str | None, more: str = "") -> None:
    add_device_options(parser)
    if peers:
        add_choices(parser, "--peers", peers, more, about="none, or ")
    _add_json_option(parser)


def _add_kernel_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tokens", type=list_of(positive), help="M,... (default: by device)")
    parser.add_argument("--kernel", help="force this kernel; `unmoat doctor` lists them")


def _add_decoding_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--batches", type=list_of(positive), default="1,16", help="(default: %(default)s)"
    )
    parser.add_argument(
        "--tokens", type=positive, default=24, help="steps to time (default: %(default)s)"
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
    parser = add_command(suites, "gpt-oss", "bench_gpt_oss", summary)
    _add_bench_options(parser, "bf16")
    parser.add_argument(
        "--shape", choices=("20b", "120b", "tiny"), help="(default: 20b on a GPU, tiny on the CPU)"
    )
    add_choices(parser, "--sections", "generate,static,lora")
    _add_decoding_options(parser)
    parser.add_argument(
        "--lora-batch",
        type=shape,
        default="4x512",
        help="sequences x length (default: %(default)s)",
    )
    parser.add_argument(
        "--lora-steps", type=positive, default=3, help="to time (default: %(default)s)"
    )
    _add_checkpointing_option(parser)


def _add_train_bench(suites: Any) -> None:
    summary = "time bitsandbytes programs with our plug-in on and off; defaults are by device"
    parser = add_command(suites, "train", "bench_train", summary)
    parser.set_defaults(peers=["bitsandbytes"])
    _add_bench_options(parser, None)
    sections = ("generate", "qlora", "loss", "adam", "int8")
    parser.add_argument(
        "--sections", type=list_of(one_of(*sections)), help=f"any of {','.join(sections)}"
    )
    model = parser.add_mutually_exclusive_group()
    model.add_argument("--model", help="a folder or a hub name (default on the CPU: SmolLM2-135M)")
    model.add_argument(
        "--shape", choices=_LLAMAS, help="of random weights (default on a GPU: llama-3-8b)"
    )
    parser.add_argument("--dtype", choices=("bfloat16", "float32"), help="of the model")
    parser.add_argument("--length", type=positive, help="tokens in a training step")
    parser.add_argument("--steps", type=positive, default=5, help="to time (default: %(default)s)")
    parser.add_argument("--loss-steps", type=positive, default=30, help="(default: %(default)s)")
    _add_checkpointing_option(parser)
    parser.add_argument("--parameters", type=positive, help="for adam")
    parser.add_argument("--layers", type=list_of(shape), help="NxK,... for int8")
    parser.add_argument("--tokens", type=list_of(positive), help="M,... for int8")


def _add_sparse_bench(suites: Any) -> None:
    parser = add_command(suites, "sparse", "bench_sparse", "time sparse linear algebra")
    add_device_options(parser)
    parser.add_argument(
        "--peers",
        type=list_of(one_of("cusparse", "mkl", "scipy")),
        help="none, or any of cusparse,mkl,scipy (default: those for the device)",
    )
    add_choices(parser, "--operations", "spmv,layouts,spmm,sddmm,spgemm,add,transpose,solve")
    add_choices(parser, "--matrices", "stencil,banded,uniform,power-law")
    add_choices(parser, "--sections", "speed,growth")
    parser.add_argument(
        "--entries", type=positive, help="of SpMV's matrices; the others' scale with it"
    )
    _add_json_option(parser)


def _add_comm_bench(suites: Any) -> None:
    parser = add_command(suites, "comm", "bench_comm", "time all_reduce and all_gather")
    parser.set_defaults(peers=[], threads=None)
    add_device_option(parser)
    add_choices(parser, "--sections", "mpi,gloo,gpu,scratch")
    numbers = list_of(positive)
    parser.add_argument("--ranks", type=numbers, help="N,... (default: 2; on a GPU, 2,4)")
    parser.add_argument("--sizes", type=numbers, help="BYTES,... (default: 8 to 256 MiB)")
    _add_json_option(parser)


def add_bench(commands: Any) -> None:
    bench = commands.add_parser("bench", help="measure speed beside the peers")
    suites = bench.add_subparsers(required=True, metavar="SUITE")

    linear = add_command(suites, "linear", "bench_linear", "time single layers")
    add_rounding_option(linear)
    _add_bench_options(linear, "bf16,bitsandbytes", "int4,gemlite,humming")
    _add_kernel_options(linear)
    linear.add_argument("--layers", type=list_of(shape), help="NxK,... (default: eight layers)")
    add_choices(linear, "--format", "nf4", "mxfp4,nvfp4,mxfp8,mxfp8_e5m2")
    add_choices(linear, "--scales", "plain,nested", about="NF4's: ")
    add_choices(linear, "--sections", "linear,codecs,host", "backward,jax")

    moe = add_command(suites, "moe", "bench_moe", "time a block of GPT-OSS's experts")
    _add_bench_options(moe, "triton_kernels", "humming")
    _add_kernel_options(moe)
    add_choices(moe, "--shapes", "20b", "120b,tiny")
    add_choices(moe, "--routings", "even,skewed")
    add_choices(moe, "--directions", "forward,backward")
    add_choices(moe, "--peer-layouts", "plain,padded", about="the peer's best of ")

    generate = add_command(suites, "generate", "bench_generate", "time a model of random weights")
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

    random = add_command(suites, "random", "bench_random", "time random numbers")
    _add_bench_options(random, "torch,numpy")
    random.add_argument("--count", type=positive, help="(default: 2^28 on a GPU, 2^22 on the CPU)")
