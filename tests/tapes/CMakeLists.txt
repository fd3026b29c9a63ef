kerneq_tests(tapes kerneq_decide kerneq_reduce)
