"""Checks at the sizes that people ship, against one sampled run. See docs/shipped.md."""
