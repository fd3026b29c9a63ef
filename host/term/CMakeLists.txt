kerneq_stage(term kerneq_base)
