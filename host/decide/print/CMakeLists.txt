kerneq_stage(print kerneq_exact absl::node_hash_map)
