kerneq_stage(report kerneq_base absl::strings nlohmann_json::nlohmann_json PkgConfig::MINIZIP PkgConfig::XXHASH
             ZLIB::ZLIB)
target_compile_definitions(kerneq_report PRIVATE KERNEQ_VERSION="${PROJECT_VERSION}")
