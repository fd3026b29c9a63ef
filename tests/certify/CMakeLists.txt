kerneq_tests(certify kerneq_check)
