kerneq_stage(exact kerneq_term)
