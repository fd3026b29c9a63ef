kerneq_stage(base fmt::fmt absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::strings Threads::Threads
             ${GMP_LIBRARY})
