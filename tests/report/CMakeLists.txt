kerneq_tests(report kerneq_report)
