"""The parts of `unmoat bench comm`."""
