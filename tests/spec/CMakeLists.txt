kerneq_tests(spec kerneq_spec)
