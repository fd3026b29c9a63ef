set(KERNEQ_CASE_TIERS "1;2" CACHE STRING "The tiers of tests/cases that ctest runs")

file(GLOB cases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.toml)
foreach(case ${cases})
  file(STRINGS ${case} tier REGEX "^# tier:")
  string(REGEX MATCH "[0-9]+" tier "${tier}")
  if(tier IN_LIST KERNEQ_CASE_TIERS)
    cmake_path(REMOVE_EXTENSION case OUTPUT_VARIABLE name)
    add_test(NAME Case.${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
             COMMAND Python3::Interpreter run.py --kerneq ${PROJECT_BINARY_DIR}/kerneq ${case})
    set_tests_properties(Case.${name} PROPERTIES
      SKIP_RETURN_CODE 77 LABELS tier${tier} ENVIRONMENT KERNEQ_CACHE_DIR=${PROJECT_BINARY_DIR}/ptx-cache)
  endif()
endforeach()
