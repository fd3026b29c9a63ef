kerneq_python_tests(Manual)
