kerneq_stage(smt kerneq_exact absl::node_hash_map PkgConfig::Z3)
