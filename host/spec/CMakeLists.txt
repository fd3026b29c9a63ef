kerneq_stage(spec kerneq_base absl::strings tomlplusplus::tomlplusplus ${GMP_LIBRARY})
