kerneq_stage(capture kerneq_spec kerneq_lower kerneq_exec)

# The stand-in is compiled when a check needs it, against that machine's toolkit, so the library holds its source.
set(STAND_IN "")
foreach(file ../base/devices.h ../base/tensor_map.h ../base/tensor_map_rules.h protocol.h stand_in/trace.cc
             stand_in/streams.cc stand_in/device.cc stand_in/memory.cc stand_in/launches.cc stand_in/driver.cc
             stand_in/main.cc)
  file(READ ${file} text)
  string(REGEX REPLACE "\n(#pragma once|#include \"[^\n]*)" "" text "${text}")
  string(APPEND STAND_IN "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(CONFIGURE OUTPUT stand_in.inc CONTENT "R\"source(@STAND_IN@)source\"" @ONLY)
target_include_directories(kerneq_capture PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
