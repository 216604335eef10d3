"""Checkpoint files, one tensor at a time, as NumPy arrays.

PyTorch is left out wherever it can be: importing it takes longer, and more memory, than converting
a small model does.
"""
