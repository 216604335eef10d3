"""What a call gives back to PyTorch."""

import threading
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from unmoat import _native


class Queued(dist.Work):
    """A collective: complete on the CPU, and on a GPU queued on the stream that was current."""

    def __init__(self, tensors: list[torch.Tensor]) -> None:
        super().__init__()
        self._tensors = tensors
        self._event = None
        if tensors and tensors[0].is_cuda:
            self._event = torch.cuda.current_stream(tensors[0].device).record_event()

    def wait(self, timeout: timedelta | None = None) -> bool:
        if self._event:
            torch.cuda.current_stream(self._tensors[0].device).wait_event(self._event)
        return True

    def is_completed(self) -> bool:
        return not self._event or bool(self._event.query())

    def is_success(self) -> bool:
        return True

    def result(self) -> list[torch.Tensor]:
        return self._tensors

    def get_future(self) -> Any:
        self.wait()  # since a future marks the current stream
        devices: Any = [self._tensors[0].device] if self._event else None
        future: Any = torch.futures.Future(devices=devices)
        future.set_result(self._tensors)
        return future


class Message(dist.Work):
    """A send or a receive, which another thread performs."""

    def __init__(self, tensor: torch.Tensor, sender: int, tag: int) -> None:
        super().__init__()
        self.tensor, self.tag = tensor, tag
        self.ready = None  # when the caller's stream has finished with the tensor
        if tensor.is_cuda:
            self.ready = torch.cuda.current_stream(tensor.device).record_event()
        self._sender = sender
        self._ended = threading.Event()
        self._error: Exception | None = None
        self._future: Any = torch.futures.Future()

    def end(self, error: Exception | None) -> None:
        self._error = error
        self._ended.set()
        if error:
            self._future.set_exception(error)
        else:
            self._future.set_result([self.tensor])

    def wait(self, timeout: timedelta | None = None) -> bool:
        if not self._ended.wait(timeout.total_seconds() if timeout else None):
            raise _native.Error(f"the message from rank {self._sender} has not passed in {timeout}")
        if self._error:
            raise self._error
        return True

    def is_completed(self) -> bool:
        return self._ended.is_set()

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> Exception | None:
        return self._error

    def result(self) -> list[torch.Tensor]:
        return [self.tensor]

    def get_future(self) -> Any:
        return self._future

    def _source_rank(self) -> int:
        return self._sender
