# Installs BUILD under WORK, moves the installation, and uses it from there.

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${WORK})
file(MAKE_DIRECTORY ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix first)
file(RENAME ${WORK}/first ${WORK}/prefix)

set(example prefix/share/doc/kerneq/examples/rotary)
run(prefix/bin/kerneq check ${example}/right-ptx.toml)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B consumer
    -DCMAKE_PREFIX_PATH=${WORK}/prefix -DCMAKE_CXX_COMPILER=${COMPILER})
run(${CMAKE_COMMAND} --build consumer)
run(consumer/consumer ${example}/wrong-ptx.toml)
