kerneq_tests(exact kerneq_exact)
