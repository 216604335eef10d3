"""Collectives with cupyx.distributed's interface, for dense and sparse arrays on any device."""

from unmoat.distributed._communicator import Communicator, init_process_group

__all__ = ["Communicator", "init_process_group"]
