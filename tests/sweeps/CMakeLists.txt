kerneq_python_tests(Sweeps)
