"""The parts of `unmoat bench sparse`."""
