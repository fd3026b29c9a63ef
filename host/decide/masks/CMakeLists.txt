kerneq_stage(masks kerneq_prove kerneq_witness)
