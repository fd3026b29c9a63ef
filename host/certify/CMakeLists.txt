kerneq_stage(certify kerneq_reduce kerneq_exec)
