kerneq_tests(lower kerneq_lower)
