kerneq_tests(device_ptx kerneq_check kerneq_report kerneq_eval)

if(TARGET kerneq_cuda)
  add_library(old_driver MODULE driver/old_driver.cpp)
  set_target_properties(old_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY old_driver)
  add_dependencies(device_ptx_tests old_driver)
  target_compile_definitions(device_ptx_tests PRIVATE KERNEQ_OLD_DRIVER="$<TARGET_FILE_DIR:old_driver>")
endif()
