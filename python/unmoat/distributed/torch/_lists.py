"""The collectives whose blocks PyTorch gives as a list of tensors, perhaps of several sizes."""

import torch
from torch import Tensor

from unmoat.distributed._calls import Kind
from unmoat.distributed._endpoint import Endpoint


def broadcast(endpoint: Endpoint, tensor: Tensor, root: int) -> None:
    source, target = (tensor, None) if endpoint.rank == root else (None, tensor)
    endpoint.run(Kind.BROADCAST, source, target, 0, root)


def all_gather(endpoint: Endpoint, own: Tensor, blocks: list[Tensor]) -> None:
    if _are_even(endpoint, blocks, own):
        stack = own.new_empty((endpoint.ranks, own.numel()))
        endpoint.run(Kind.ALL_GATHER, own, stack)
        _unstack(stack, blocks)
        return
    _copy(own, blocks[endpoint.rank])
    for root, block in enumerate(blocks):
        broadcast(endpoint, block, root)


def reduce_scatter(endpoint: Endpoint, blocks: list[Tensor], own: Tensor, reduction: int) -> None:
    if _are_even(endpoint, blocks, own):
        endpoint.run(Kind.REDUCE_SCATTER, _stacked(blocks), own, reduction)
        return
    for root, block in enumerate(blocks):
        endpoint.run(Kind.REDUCE, block, own if root == endpoint.rank else None, reduction, root)


def gather(endpoint: Endpoint, own: Tensor, blocks: list[Tensor], root: int) -> None:
    if endpoint.rank != root:
        endpoint.run(Kind.GATHER, own, None, 0, root)
        return
    _check_even(endpoint, blocks, own)
    stack = own.new_empty((endpoint.ranks, own.numel()))
    endpoint.run(Kind.GATHER, own, stack, 0, root)
    _unstack(stack, blocks)


def scatter(endpoint: Endpoint, blocks: list[Tensor], own: Tensor, root: int) -> None:
    if endpoint.rank == root:
        _check_even(endpoint, blocks, own)
    endpoint.run(Kind.SCATTER, _stacked(blocks) if endpoint.rank == root else None, own, 0, root)


def all_to_all(endpoint: Endpoint, sent: list[Tensor], received: list[Tensor]) -> None:
    """By pairs, since a rank cannot tell whether the blocks of others are even."""
    _check_list(endpoint, sent, received[endpoint.rank : endpoint.rank + 1])
    _check_list(endpoint, received, sent[endpoint.rank : endpoint.rank + 1])
    memory = {block.untyped_storage().data_ptr() for block in received}
    if any(block.untyped_storage().data_ptr() in memory for block in sent):
        sent = [block.detach().clone() for block in sent]  # one step might overwrite a later one's
    _copy(sent[endpoint.rank], received[endpoint.rank])
    for to, sender in endpoint.ring():
        endpoint.run(Kind.SEND_RECV, sent[to], received[sender], 0, to, sender)


def split(tensor: Tensor, sizes: list[int] | None, ranks: int) -> list[Tensor]:
    if not sizes and len(tensor) % ranks:
        raise ValueError(f"{len(tensor)} rows cannot be split evenly over {ranks} ranks")
    return list(tensor.detach().split(sizes or [len(tensor) // ranks] * ranks))


def _check_list(endpoint: Endpoint, blocks: list[Tensor], own: list[Tensor]) -> None:
    if len(blocks) != endpoint.ranks:
        raise ValueError(f"the list has {len(blocks)} tensors; it must have {endpoint.ranks}")
    if own and (size := blocks[endpoint.rank].numel()) != own[0].numel():
        raise ValueError(
            f"this rank's block of the list has {size} elements, and its tensor {own[0].numel()}"
        )


def _are_even(endpoint: Endpoint, blocks: list[Tensor], own: Tensor) -> bool:
    _check_list(endpoint, blocks, [own])
    return len({block.numel() for block in blocks}) == 1


def _check_even(endpoint: Endpoint, blocks: list[Tensor], own: Tensor) -> None:
    if not _are_even(endpoint, blocks, own):
        raise ValueError(f"each tensor of the list must have {own.numel()} elements")


def _stacked(blocks: list[Tensor]) -> Tensor:
    return torch.cat([block.detach().reshape(-1) for block in blocks])


def _unstack(stack: Tensor, blocks: list[Tensor]) -> None:
    for rank, block in enumerate(blocks):
        _copy(stack[rank], block)


def _copy(source: Tensor, target: Tensor) -> None:
    target.detach().copy_(source.detach().reshape(target.shape))
