kerneq_tests(exec kerneq_check)
target_compile_definitions(exec_tests PRIVATE KERNEQ_TEST_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
