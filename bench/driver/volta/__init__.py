"""Volta's benchmarks, from the check files in bench/volta and a checkout's PTX. docs/volta.md has the method."""
