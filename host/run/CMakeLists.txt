kerneq_stage(run kerneq_check nlohmann_json::nlohmann_json)
