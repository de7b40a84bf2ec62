cmake_minimum_required(VERSION 3.22)
file(STRINGS pyproject.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+(\\.[0-9]+)*" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
project(nnshim VERSION ${version} LANGUAGES C CXX)

option(NNSHIM_PYTHON "Build the Python module" OFF)
option(NNSHIM_TESTS "Build the C++ tests, examples and benchmarks" OFF)
option(NNSHIM_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Only the kernels gain from -O3; elsewhere it costs build time and size.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
add_compile_options(-Wall -Wextra -Wshadow -Wno-psabi -ffunction-sections -fdata-sections
                    $<$<BOOL:${NNSHIM_WERROR}>:-Werror>)
# GCC 12 reports the cleanup of any brace-initialised base class.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
add_link_options(-Wl,--gc-sections)

include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)

# The core is compiled once and linked into each front end.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     cpp/base/*.cpp cpp/graph/*.cpp cpp/armnn/*.cpp cpp/nnapi/*.cpp cpp/convert/*.cpp cpp/passes/*.cpp
     cpp/backends/*.cpp
     cpp/runtime/*.cpp)
list(FILTER core_sources EXCLUDE REGEX /cpp/backends/gpu/)
add_library(nnshim_core STATIC ${core_sources})
target_include_directories(nnshim_core PUBLIC cpp)
target_compile_definitions(nnshim_core PUBLIC NNSHIM_VERSION="${PROJECT_VERSION}")
target_link_libraries(nnshim_core PUBLIC Threads::Threads PRIVATE nnshim_flatbuffers)

include(cmake/gpu.cmake)
add_subdirectory(cpp/kernels)
add_subdirectory(cpp/capi)
if(NNSHIM_PYTHON)
  add_subdirectory(cpp/bindings)
endif()
if(NNSHIM_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
if(NNSHIM_TESTS OR ANDROID)
  add_subdirectory(android/check_device)
  add_subdirectory(benchmarks)
endif()
if(NNSHIM_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
