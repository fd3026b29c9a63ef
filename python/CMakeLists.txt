# The extension module, and what a wheel holds beside the Python sources.

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# A wheel leaves nanobind's runtime to the package nanobind-backend, so that one module serves every Python.
if(SKBUILD)
  set(runtime BACKEND_MODULE nanobind_backend)
else()
  set(runtime NB_STATIC)
endif()
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(kerneq_native ${runtime} NB_SUPPRESS_WARNINGS ${sources})
kerneq_compile_together(kerneq_native ${sources})
target_link_libraries(kerneq_native PRIVATE kerneq_run kerneq_spec kerneq_report)
# The program makes the checks, and reads them in the layout of this build.
add_dependencies(kerneq_native kerneq)
target_compile_definitions(kerneq_native PRIVATE KERNEQ_VERSION="${PROJECT_VERSION}")
target_link_options(kerneq_native PRIVATE LINKER:--exclude-libs,ALL)

# With links to the sources beside the module, this folder of the build can go on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/kerneq)
set_target_properties(kerneq_native PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH_USE_LINK_PATH ON)
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/kerneq ${package}/bin/kerneq SYMBOLIC)
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/kerneq kerneq/[a-z]* kerneq/_*.py*)
foreach(entry ${entries})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/kerneq/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
# pytest finds its plugins in the metadata of the packages on the path.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/kerneq-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: kerneq\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[pytest11]\nkerneq = kerneq.testing.plugin\n")

install(TARGETS kerneq_native DESTINATION kerneq COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS kerneq DESTINATION kerneq/bin COMPONENT python EXCLUDE_FROM_ALL)
