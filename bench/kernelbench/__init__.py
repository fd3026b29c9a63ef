"""KernelBench at its own sizes, against Inductor. See docs/kernelbench.md."""
