kerneq_stage(exec kerneq_ptx kerneq_term)
