"""The speed of sweeps, what a budget finds, and what survives being killed. See docs/sweeps.md."""
