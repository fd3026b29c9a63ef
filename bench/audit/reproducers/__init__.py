"""A test for each bug. It fails under Triton's interpreter, and kerneq raises an alarm on it."""
