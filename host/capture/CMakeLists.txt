kerneq_stage(capture kerneq_spec kerneq_lower kerneq_exec)

# The stand-in is compiled when a check needs it, against that machine's toolkit, so the library holds its source.
# This writes the files, joined, as one string literal in NAME.inc.
function(kerneq_embed_sources name)
  set(joined "")
  foreach(file ${ARGN})
    file(READ ${file} text)
    string(REGEX REPLACE "\n(#pragma once|#include \"[^\n]*)" "" text "\n${text}")
    string(APPEND joined "${text}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"source(@joined@)source\"" @ONLY)
endfunction()

kerneq_embed_sources(runtime ../base/devices.h ../base/tensor_map.h ../base/tensor_map_rules.h protocol.h
  product.h order.h order.cpp
  stand_in/trace.cc stand_in/streams.cc stand_in/device.cc stand_in/memory.cc stand_in/launches.cc stand_in/driver.cc
  stand_in/polling.cc stand_in/graphs.cc stand_in/housekeeping.cc stand_in/per_thread.cc
  stand_in/products.cc stand_in/cublas.cc stand_in/cublas_lt.cc
  stand_in/results.cc stand_in/uploads.cc stand_in/job.cc stand_in/assertions.cc)
kerneq_embed_sources(program stand_in/surroundings.cc stand_in/curand.cc stand_in/program.cc stand_in/exceptions.cc)
kerneq_embed_sources(extension stand_in/extension.cc stand_in/python_calls.cc)
target_include_directories(kerneq_capture PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
