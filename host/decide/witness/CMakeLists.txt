kerneq_stage(witness kerneq_exact kerneq_smt kerneq_eval absl::node_hash_map)
