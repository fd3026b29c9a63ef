kerneq_stage(reduce kerneq_exec)
