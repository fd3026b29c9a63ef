kerneq_stage(report kerneq_base absl::strings nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_definitions(kerneq_report PRIVATE ZLIB_CONST)
