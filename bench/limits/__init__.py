"""How well the limits hold in each stage, and what they cost."""
