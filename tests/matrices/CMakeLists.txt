kerneq_tests(matrices kerneq_check)
