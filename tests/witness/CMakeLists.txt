kerneq_tests(witness kerneq_witness)
