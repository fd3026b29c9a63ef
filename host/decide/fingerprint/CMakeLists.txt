kerneq_stage(fingerprint kerneq_eval kerneq_term PkgConfig::XXHASH)
