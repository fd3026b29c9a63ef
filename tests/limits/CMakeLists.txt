kerneq_tests(limits kerneq_base)
kerneq_python_tests(Limits)
