kerneq_tests(hardware kerneq_check kerneq_report ${CMAKE_DL_LIBS})
target_sources(hardware_tests PRIVATE ../instructions/floats.cpp ../instructions/samples.cpp)
