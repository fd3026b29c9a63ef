# A program that is built without the sanitizers cannot load a library that is built with them.
if(NOT KERNEQ_SANITIZE)
  add_test(NAME Package.AnInstalledKerneqWorksAsAProgramAndAsALibrary
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/work
                   -DCOMPILER=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/install_and_use.cmake)
endif()

kerneq_python_tests(Package.Packaging)
