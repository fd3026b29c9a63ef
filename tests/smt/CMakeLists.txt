kerneq_tests(smt kerneq_smt)
