"""Messages from one rank to another.

A send may wait for its receive, and a communicator serves one call at a time. So each direction
of a pair has a communicator and a thread of its own, and no order of isend and irecv deadlocks.
"""

import queue
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from unmoat import _native
from unmoat.distributed._calls import Kind
from unmoat.distributed._endpoint import Endpoint
from unmoat.distributed.torch._work import Message

_SENDER, _RECEIVER = 0, 1  # the ranks of a lane


class Lane:
    def __init__(self, sender: int, receiver: int, join: Callable[[], Endpoint]) -> None:
        self._name = f"from rank {sender} to rank {receiver}"
        self._join = join
        self._endpoint: Endpoint | None = None
        self._stream: Any = None
        self._failure: Exception | None = None
        self._messages: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name=self._name, daemon=True)
        self._thread.start()

    def post(self, message: Message) -> Message:
        self._messages.put(message)
        return message

    def close(self) -> None:
        """Cancels what has not passed."""
        self._messages.put(None)
        if self._endpoint:
            self._endpoint.close()
        self._thread.join()
        if self._endpoint:  # it may have joined meanwhile
            self._endpoint.close()

    def _serve(self) -> None:
        while message := self._messages.get():
            if not self._failure:
                try:
                    self._pass(message)
                except Exception as error:
                    self._fail(error)
            message.end(self._failure)
            del message  # or its tensor lives until the next one comes

    def _fail(self, error: Exception) -> None:
        """Closing tells the peer, which would otherwise wait."""
        self._failure = _native.Error(f"a message {self._name} failed: {error}")
        if self._endpoint:
            self._failure.add_note("In a message's own group, rank 0 sends and rank 1 receives.")
            self._endpoint.close()

    def _pass(self, message: Message) -> None:
        if not self._endpoint:
            self._endpoint = self._join()
            self._can_greet = self._endpoint.describe()["cpu_engine"] != "none"
        endpoint, tensor = self._endpoint, message.tensor
        if message.ready:
            message.ready.synchronize()
        if self._can_greet:
            self._greet(endpoint, message)
        sends = endpoint.rank == _SENDER
        kind, source, target = (Kind.SEND, tensor, None) if sends else (Kind.RECV, None, tensor)
        if not tensor.is_cuda:
            endpoint.run(kind, source, target, 0, _RECEIVER, _SENDER)
            return
        self._stream = self._stream or torch.cuda.Stream(tensor.device)
        with torch.cuda.stream(self._stream):
            endpoint.run(kind, source, target, 0, _RECEIVER, _SENDER)
        endpoint.wait()

    def _greet(self, endpoint: Endpoint, message: Message) -> None:
        """Both ends meet on the host first, so a kernel never waits long on the device."""
        tensor, both = message.tensor, np.empty((2, 3), np.int64)
        own = np.array([message.tag, tensor.is_cuda, tensor.nbytes], np.int64)
        endpoint.run(Kind.ALL_GATHER, own, both)
        sent, wanted = (
            f"{size} bytes on {'a GPU' if on_gpu else 'the CPU'} with tag {tag}"
            for tag, on_gpu, size in both.tolist()
        )
        if sent != wanted:
            raise ValueError(f"the send is of {sent}, and the next receive of {wanted}")
