kerneq_stage(report kerneq_base absl::strings nlohmann_json::nlohmann_json PkgConfig::MINIZIP)
