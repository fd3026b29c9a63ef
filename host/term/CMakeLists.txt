kerneq_stage(term kerneq_base absl::function_ref Flint::Flint)
