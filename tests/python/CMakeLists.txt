if(NOT KERNEQ_PYTHON)
  return()
endif()

# Importing PyTorch takes seconds, so the files run together; the one that needs a slow compiler runs beside them.
function(kerneq_python_tests name)
  add_test(NAME Python.${name} COMMAND Python::Interpreter -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  set_tests_properties(Python.${name} PROPERTIES COST 100 ENVIRONMENT
    "KERNEQ=${PROJECT_BINARY_DIR}/kerneq;KERNEQ_CACHE_DIR=${PROJECT_BINARY_DIR}/ptx-cache;PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=")
endfunction()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
kerneq_python_tests(Checks -k "not load_inline")
kerneq_python_tests(LoadInline -k load_inline)
