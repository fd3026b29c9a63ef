kerneq_tests(twins kerneq_check kerneq_report)
