"""How tight the bounds are, which planted faults are flagged, and how often blame is right. See docs/rounding.md."""
