"""The "unmoat" back end of torch.distributed. Importing this registers it."""

import torch.distributed as dist


def register() -> None:
    if dist.is_available() and "unmoat" not in dist.Backend.backend_list:
        from unmoat.distributed.torch._group import ProcessGroup

        dist.Backend.register_backend("unmoat", ProcessGroup, devices=["cpu", "cuda"])


register()
