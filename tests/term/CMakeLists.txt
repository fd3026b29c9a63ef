kerneq_tests(term kerneq_term kerneq_exact)
