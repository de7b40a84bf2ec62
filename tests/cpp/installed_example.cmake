# Installs the build in BUILD, then builds and runs the C example in EXAMPLES as a user would.
set(home ${BUILD}/installed_example)
file(REMOVE_RECURSE ${home})
function(run)
  execute_process(COMMAND ${ARGV} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${home}/prefix)
run(${CMAKE_COMMAND} -S ${EXAMPLES} -B ${home}/build -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${home}/prefix
    "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror")
run(${CMAKE_COMMAND} --build ${home}/build)
run(${home}/build/add)
