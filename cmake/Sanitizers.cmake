set(NNSHIM_SANITIZE "" CACHE STRING "Sanitizers for every target: address,undefined or thread")
option(NNSHIM_FUZZ "Build the libFuzzer targets in tests/fuzz (clang only)" OFF)

if(NNSHIM_SANITIZE)
  add_compile_options(-fsanitize=${NNSHIM_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${NNSHIM_SANITIZE})
endif()

if(NNSHIM_FUZZ)
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "NNSHIM_FUZZ needs clang: add -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++")
  endif()
  add_compile_options(-fsanitize=fuzzer-no-link)
  # For code whose coverage would guide nothing, and only slow the build and the runs.
  set(NNSHIM_NO_COVERAGE -fno-sanitize=fuzzer-no-link)
endif()
