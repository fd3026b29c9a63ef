kerneq_tests(generated kerneq_check kerneq_report Flint::Flint)
