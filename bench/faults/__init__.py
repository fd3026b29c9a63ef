"""Plants faults in a copy of the checker, and counts those that the certifier stops."""
