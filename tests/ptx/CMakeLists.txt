kerneq_tests(ptx kerneq_ptx)
find_program(KERNEQ_TEST_NVCC nvcc HINTS /usr/local/cuda/bin)
target_compile_definitions(ptx_tests PRIVATE KERNEQ_TEST_NVCC="${KERNEQ_TEST_NVCC}")

add_executable(ptx_fuzz fuzz/main.cpp)
target_link_libraries(ptx_fuzz PRIVATE kerneq_ptx)
add_test(NAME Fuzz.MutatedPtxIsLinkedOrRejected COMMAND ptx_fuzz 2 1 ${CMAKE_CURRENT_SOURCE_DIR}/data/grammar.ptx)
