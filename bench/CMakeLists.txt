find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(kerneq_bench ${sources})
target_compile_definitions(kerneq_bench PRIVATE KERNEQ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(kerneq_bench PRIVATE
  kerneq_eval $<TARGET_NAME_IF_EXISTS:kerneq_check> benchmark::benchmark_main)

if(TARGET kerneq_device_peaks)
  target_link_libraries(kerneq_bench PRIVATE kerneq_device_peaks)
  target_compile_definitions(kerneq_bench PRIVATE KERNEQ_DEVICE_PEAKS)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(bare_loop_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(bare_loop_avx512.cpp PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()
