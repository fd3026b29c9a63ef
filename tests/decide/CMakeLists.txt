kerneq_tests(decide kerneq_decide)
