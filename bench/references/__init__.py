"""Measures checks of kernels against plain C++ functions."""
