"""Tests the lowering of PyTorch's operations against PyTorch, on its own OpInfo samples."""
