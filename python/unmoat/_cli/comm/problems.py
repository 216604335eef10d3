"""What is timed. A size is the bytes of one rank's input, in f32."""

from typing import NamedTuple

import torch

OPERATIONS = ("all_reduce", "all_gather")
KIB, MIB = 1 << 10, 1 << 20
SIZES = (8, *(4**power for power in range(2, 15)))
ELEMENT_BYTES = 4


def size_name(size: int) -> str:
    unit, name = (MIB, "MiB") if size >= MIB else (KIB, "KiB") if size >= KIB else (1, "B")
    return f"{size // unit} {name}"


class Problem(NamedTuple):
    operation: str
    ranks: int
    size: int

    @property
    def in_count(self) -> int:
        return self.size // ELEMENT_BYTES

    @property
    def out_count(self) -> int:
        return self.in_count * (self.ranks if self.operation == "all_gather" else 1)

    @property
    def least_traffic(self) -> int:
        """Every rank's input is read once, and every rank's output written once."""
        return self.ranks * (self.in_count + self.out_count) * ELEMENT_BYTES

    def check(self, inputs: torch.Tensor, rank: int, out: torch.Tensor) -> None:
        blocks = inputs[:, : self.in_count]
        expected = blocks.sum(0) if self.operation == "all_reduce" else blocks
        if not torch.equal(out.view(expected.shape), expected):
            raise RuntimeError(
                f"wrong answer on rank {rank}: {self.operation} of {size_name(self.size)}"
            )


def make_inputs(ranks: int, size: int, device: torch.device) -> torch.Tensor:
    """A row for each rank, the same in every process. Their sums are exact in any order."""
    generator = torch.Generator(device).manual_seed(0)
    rows = torch.empty(ranks, size // ELEMENT_BYTES, device=device)
    return rows.random_(1, 1 << 12, generator=generator)
