kerneq_stage(ptx kerneq_base)
