kerneq_tests(generated kerneq_check Flint::Flint)
