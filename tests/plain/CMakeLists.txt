add_test(NAME Plain COMMAND Python3::Interpreter -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Plain PROPERTIES
  ENVIRONMENT "KERNEQ=${PROJECT_BINARY_DIR}/kerneq;KERNEQ_CACHE_DIR=${PROJECT_BINARY_DIR}/ptx-cache"
  SKIP_REGULAR_EXPRESSION "No module named pytest")
