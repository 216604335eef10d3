"""Splits a 4-bit MLP and a GPT-OSS expert block over two ranks, and checks both against one rank.

python examples/two_ranks.py --device cuda

Each rank takes a GPU of its own if there are two.
"""

import argparse
import multiprocessing
import socket
import sys

import torch
from torch.nn.functional import silu

import unmoat as um
from unmoat.distributed import Communicator

RANKS = 2
TOKENS, HIDDEN, INNER, EXPERTS, TOP_K = 16, 256, 512, 8, 4
TOLERANCE = 1e-5  # the sums differ only in their order


def normal(*shape: int) -> torch.Tensor:
    """Every rank draws the same values, as if it had read one checkpoint."""
    values: torch.Tensor = torch.randn(shape, device="cpu") * shape[-1] ** -0.5
    return values.to(torch.get_default_device())


def share(q: um.Quantized, axis: int, rank: int) -> um.Quantized:
    """This rank's part of the codes and scales. Nothing is quantised again."""

    def part(array: torch.Tensor) -> torch.Tensor:
        return array.view(*q.shape[:-1], -1).chunk(RANKS, axis)[rank].contiguous()

    shape = tuple(size // RANKS if a == axis else size for a, size in enumerate(q.shape))
    return um.Quantized(part(q.data), part(q.scales), shape, q.format, q.block)


def mlp(comm: Communicator, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A rank computes half of the inner columns, and multiplies them by those rows of down.T."""
    gate, up = (um.quantize(normal(INNER, HIDDEN), "nf4") for _ in range(2))
    down = um.quantize(normal(HIDDEN, INNER), "nf4")

    def run(gate: um.Quantized, up: um.Quantized, down: um.Quantized) -> torch.Tensor:
        y: torch.Tensor = um.linear(silu(um.linear(x, gate)) * um.linear(x, up), down)
        return y

    y = run(share(gate, 0, comm.rank), share(up, 0, comm.rank), share(down, 1, comm.rank))
    comm.all_reduce(y, y)
    return y, run(gate, up, down)


def expert_block(comm: Communicator, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A rank holds half of the experts. An id outside its own range adds nothing to its sum."""
    experts, gammas = um.route(normal(TOKENS, EXPERTS), TOP_K)
    shapes = (EXPERTS, 2 * INNER, HIDDEN), (EXPERTS, HIDDEN, INNER)
    weights = [um.quantize(normal(*shape), "mxfp4") for shape in shapes]
    biases = [normal(*shape[:2]) for shape in shapes]

    gate_up, down = (share(q, 0, comm.rank) for q in weights)
    own_biases = [bias.chunk(RANKS)[comm.rank] for bias in biases]
    y = um.moe(x, experts - comm.rank * (EXPERTS // RANKS), gammas, gate_up, down, *own_biases)
    comm.all_reduce(y, y)
    return y, um.moe(x, experts, gammas, weights[0], weights[1], *biases)


def work(rank: int, port: int, device: torch.device) -> None:
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", rank % max(torch.cuda.device_count(), 1))
    torch.set_default_device(device)
    torch.manual_seed(0)
    x = normal(TOKENS, HIDDEN) * HIDDEN**0.5
    with um.distributed.init_process_group(RANKS, rank, port=port, device=device) as comm:
        for name, layer in [("NF4 MLP", mlp), ("MXFP4 experts", expert_block)]:
            split, whole = layer(comm, x)
            comm.wait()
            error = float((split - whole).norm() / whole.norm())
            if rank == 0:
                print(f"{name}: two ranks differ from one by {error:.1e}", flush=True)
            if not error <= TOLERANCE:
                sys.exit(f"rank {rank}: the {name} results do not match")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu or cuda")
    device = parser.parse_args().device
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    fork = multiprocessing.get_context("fork")  # safe, since no GPU has been touched yet
    ranks = [fork.Process(target=work, args=(rank, port, device)) for rank in range(RANKS)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))


if __name__ == "__main__":
    main()
