kerneq_tests(prove kerneq_prove)
