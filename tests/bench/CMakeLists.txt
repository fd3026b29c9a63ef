add_test(NAME Bench COMMAND Python3::Interpreter -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Bench PROPERTIES
  ENVIRONMENT "KERNEQ_BUILD=${PROJECT_BINARY_DIR};KERNEQ_CACHE_DIR=${PROJECT_BINARY_DIR}/ptx-cache"
  SKIP_REGULAR_EXPRESSION "No module named pytest")
