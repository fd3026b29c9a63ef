kerneq_tests(print kerneq_print)
