"""The "unmoat" back end of torch.distributed.

Ranks import this module, so it must not import `support`, which touches the GPU.
"""

import copy
import os
import signal
import tomllib
from datetime import timedelta
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

import unmoat as um
import unmoat.distributed.torch
from ranks import PATIENCE, in_processes

LARGE = 1 << 22  # elements; more than any engine takes without a receive


def _in_group(rank, ranks, path, device, programs, timeout=PATIENCE / 2):
    torch.set_num_threads(1)
    store = dist.FileStore(str(path), ranks)
    options = {"rank": rank, "world_size": ranks, "timeout": timedelta(seconds=timeout)}
    dist.init_process_group("unmoat", store=store, **options)
    for program in programs:
        program(rank, ranks, device)
    dist.destroy_process_group()


def _same(found, expected):
    found = torch.stack(found) if isinstance(found, list) else found
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def _collectives(rank, ranks, device):
    stacks = torch.arange(ranks * ranks * 3.0, device=device).view(ranks, ranks, 3) % 5 + 1
    blocks, root = stacks[:, 0], ranks - 1
    stack, block = stacks[rank], blocks[rank]

    def check(call, expected, start=None):
        out = torch.zeros_like(expected) if start is None else start.clone()
        call(out)
        _same(out, expected)

    for op, name in [(ReduceOp.SUM, "sum"), (ReduceOp.PRODUCT, "prod"), (ReduceOp.MAX, "amax")]:
        check(lambda t, op=op: dist.all_reduce(t, op), getattr(stacks, name)(0), stack)
    check(lambda t: dist.all_reduce(t, ReduceOp.AVG), stacks.sum(0), stack * ranks)
    check(lambda t: dist.all_reduce(t.T, async_op=True).wait(), stacks.sum(0), stack)
    check(lambda t: dist.all_reduce(t), (stacks > 4).any(0), stack > 4)
    check(lambda t: dist.reduce(t, root), stacks.sum(0) if rank == root else stack, stack)
    check(lambda t: dist.broadcast(t, root), stacks[root] * 1j, stack * 1j)
    check(lambda t: dist.all_gather(list(t), block), blocks)
    check(lambda t: dist.all_gather_into_tensor(t.view(-1), block), blocks.contiguous())
    check(lambda t: dist.reduce_scatter(t, list(stack)), stacks.sum(0)[rank])
    check(lambda t: dist.reduce_scatter_tensor(t, stack.view(-1)), stacks.sum(0)[rank])
    check(
        lambda t: dist.scatter(t, list(stack) if rank == root else None, root), stacks[root, rank]
    )
    check(
        lambda t: dist.gather(block, list(t) if rank == root else None, root),
        blocks * (rank == root),
    )
    check(lambda t: dist.all_to_all(list(t), list(stack)), stacks[:, rank])
    check(lambda t: dist.all_to_all(list(t), list(t)), stacks[:, rank], stack)
    check(lambda t: dist.all_to_all_single(t, stack), stacks[:, rank])
    dist.barrier()

    sizes = list(range(ranks))  # rank r gives r elements
    uneven = torch.arange(ranks, device=device).repeat_interleave(
        torch.tensor(sizes, device=device)
    )
    own = torch.full((rank,), rank, device=device)
    check(lambda t: dist.all_gather(list(t.split(sizes)), own), uneven)
    check(lambda t: dist.all_to_all_single(t, own.repeat(ranks), sizes, [rank] * ranks), uneven)
    check(lambda t: dist.reduce_scatter(t, list(uneven.split(sizes))), own * ranks)

    future = dist.all_reduce(stack.clone(), async_op=True).get_future()
    _same(future.then(lambda done: done.value()[0] + 1).wait(), stacks.sum(0) + 1)
    with pytest.raises(ValueError, match="BXOR"):
        dist.all_reduce(stack.long(), ReduceOp.BXOR)


def _objects(rank, ranks, device):
    everyone, found = [{"rank": r, "text": "x" * r} for r in range(ranks)], [None] * ranks
    dist.all_gather_object(found, everyone[rank])
    assert found == everyone
    found = [None] * ranks if rank == 0 else None
    dist.gather_object(everyone[rank], found)
    assert rank or found == everyone
    found = [None] * ranks if rank else everyone
    dist.broadcast_object_list(found)
    assert found == everyone
    found = [None]
    dist.scatter_object_list(found, everyone)
    assert found == [everyone[rank]]
    if rank == 1:
        dist.recv_object_list(found, 0)
        assert found == [everyone]
    elif rank == 0 and ranks > 1:
        dist.send_object_list([everyone], 1)


def _subgroups(rank, ranks, device):
    halves = [list(range(first, ranks, 2)) for first in range(min(ranks, 2))]
    group = [dist.new_group(members) for members in halves][rank % 2]
    x = torch.tensor([rank], device=device)
    dist.all_reduce(x, group=group)
    assert x.item() == sum(halves[rank % 2])
    assert (dist.get_backend(group), dist.get_rank(group)) == ("unmoat", rank // 2)
    assert group.group_name != dist.group.WORLD.group_name
    dist.destroy_process_group(group)


def _messages(rank, ranks, device):
    after, before = (rank + 1) % ranks, (rank - 1) % ranks
    own, out = (
        torch.full((LARGE,), rank, device=device),
        torch.empty(LARGE, dtype=torch.long, device=device),
    )
    send, receive = dist.P2POp(dist.isend, own, after), dist.P2POp(dist.irecv, out, before)
    for batch in ([send, receive], [receive, send]):
        out.fill_(-1)
        for work in dist.batch_isend_irecv(batch):
            work.wait()
        assert (out == before).all()
    sending = dist.isend(own + 10, after, tag=7)
    dist.barrier()
    assert dist.recv(out, before, tag=7) == before
    sending.wait()
    assert (out == before + 10).all()
    if rank < 2:
        with pytest.raises(um.Error, match=r"tag 0.*tag 1"):
            dist.recv(out, 0, tag=1) if rank else dist.send(own, 1)
    dist.barrier()


class _Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.unused, self.last = (torch.nn.Linear(8, 8) for _ in range(3))
        self.register_buffer("scale", torch.rand(8))

    def forward(self, x):
        return self.last(self.first(x).tanh() * self.scale)


def _training(rank, ranks, device):
    def train(model, rows):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
        for x, y in batches[:, :, rows]:
            optimizer.zero_grad()
            (model(x) - y).square().mean().backward()
            optimizer.step()

    torch.manual_seed(0)
    batches = torch.randn(4, 2, 4 * ranks, 8, dtype=torch.float64).to(device)
    alone = _Model().to(device, torch.float64)
    start = copy.deepcopy(alone)
    own = _Model().to(device, torch.float64) if rank else copy.deepcopy(alone)
    parallel = torch.nn.parallel.DistributedDataParallel(own, find_unused_parameters=True)
    train(parallel, slice(rank, None, ranks))
    train(alone, slice(None))
    torch.testing.assert_close(own.state_dict(), alone.state_dict(), rtol=0, atol=1e-12)
    assert (own.last.weight - start.last.weight).abs().max() > 0.01


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 8])
def test_collectives_and_training(ranks, tmp_path):
    programs = [_collectives, _objects, _subgroups, _training] if ranks < 8 else [_training]
    in_processes(ranks, _in_group, ranks, tmp_path / "store", "cpu", programs)


@pytest.mark.parametrize("ranks", [2, 3])
def test_messages_do_not_deadlock(ranks, tmp_path):
    in_processes(ranks, _in_group, ranks, tmp_path / "store", "cpu", [_messages])


@pytest.mark.cuda
def test_on_the_gpu(tmp_path):
    programs = [_collectives, _objects, _subgroups, _training, _messages]
    in_processes(2, _in_group, 2, tmp_path / "store", "cuda", programs)


def _lose_rank_2(rank, ranks, device):
    dist.barrier()
    if rank == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    dist.irecv(torch.ones(3), 2)  # which destroying the group must cancel
    with pytest.raises(um.Error, match="rank 2"):
        dist.all_reduce(torch.ones(3))


def test_a_killed_rank_is_named(tmp_path):
    arguments = 3, tmp_path / "store", "cpu", [_lose_rank_2], 10 * PATIENCE
    in_processes(3, _in_group, *arguments, dying=[2])


def test_a_rank_that_never_joins_is_named():
    options = {"rank": 0, "world_size": 2, "timeout": timedelta(seconds=0.1)}
    with pytest.raises(um.Error, match="rank 1 did not join"):
        dist.init_process_group("unmoat", store=dist.HashStore(), **options)


def test_the_entry_point_is_the_registrar():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    target = project["entry-points"]["torch.distributed.backends"]["unmoat"]
    assert EntryPoint("unmoat", target, "").load() is unmoat.distributed.torch.register
