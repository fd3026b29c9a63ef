"""Checks the Triton kernels of installed libraries against PyTorch. See docs/audit.md."""
