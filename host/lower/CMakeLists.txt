kerneq_stage(lower kerneq_base absl::strings PkgConfig::XXHASH ${CMAKE_DL_LIBS})
