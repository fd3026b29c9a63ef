"""Checks a kernel at many shapes, and says where it breaks."""
