"""Runs kerneq's benchmarks, and reports each figure against its limit."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
