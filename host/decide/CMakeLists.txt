# Each rung of the ladder is a folder and a target of its own.
file(GLOB rungs CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(rung ${rungs})
  cmake_path(GET rung PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(kerneq_decide STATIC ${sources})
target_link_libraries(kerneq_decide PUBLIC kerneq_settings kerneq_fingerprint kerneq_literals kerneq_masks)
