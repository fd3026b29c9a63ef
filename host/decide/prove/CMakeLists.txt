kerneq_stage(prove kerneq_exact absl::flat_hash_map absl::flat_hash_set)
