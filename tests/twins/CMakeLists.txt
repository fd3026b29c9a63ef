kerneq_tests(twins kerneq_check)
