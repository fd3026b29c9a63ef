kerneq_tests(reduce kerneq_reduce)
