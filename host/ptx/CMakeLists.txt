kerneq_stage(ptx kerneq_term)
