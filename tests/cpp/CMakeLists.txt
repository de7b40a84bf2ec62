nnshim_headers(doctest doctest/doctest.h . https://github.com/doctest/doctest/archive/refs/tags/v2.4.11.tar.gz
               632ed2c05a7f53fa961381497bf8069093f0d6628c5f26286161fbd32a560186)

add_library(nnshim_test_main OBJECT main.cpp)
target_link_libraries(nnshim_test_main PUBLIC nnshim_doctest Threads::Threads)
target_include_directories(nnshim_test_main PUBLIC . ${PROJECT_SOURCE_DIR}/cpp)

if(CMAKE_CROSSCOMPILING OR NNSHIM_SANITIZE)
  set(filter --test-suite-exclude=native)
endif()

# One program from the files in a folder. A cross build runs it under CMAKE_CROSSCOMPILING_EMULATOR.
function(nnshim_test_program name folder library)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_executable(${name} ${sources} $<TARGET_OBJECTS:nnshim_test_main>)
  target_link_libraries(${name} PRIVATE nnshim_test_main ${library})
  add_test(NAME ${name} COMMAND ${name} ${filter})
endfunction()

nnshim_test_program(core_tests . nnshim_core)
add_subdirectory(capi)

if(NOT (CMAKE_CROSSCOMPILING OR SKBUILD OR NNSHIM_SANITIZE))
  add_test(NAME installed_example
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DEXAMPLES=${PROJECT_SOURCE_DIR}/examples
                   -DGENERATOR=${CMAKE_GENERATOR} -P ${CMAKE_CURRENT_SOURCE_DIR}/installed_example.cmake)
  set_tests_properties(installed_example PROPERTIES PASS_REGULAR_EXPRESSION "11 22 0 44")
endif()

if(NOT NNSHIM_SANITIZE)  # a sanitizer has its own operator new
  nnshim_test_program(allocation_tests allocation nnshim_core)
endif()
