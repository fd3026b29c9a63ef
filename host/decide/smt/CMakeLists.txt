kerneq_stage(smt kerneq_prove absl::node_hash_map PkgConfig::Z3)
