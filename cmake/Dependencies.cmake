find_package(Threads REQUIRED)

# Defines the interface library nnshim_<name> for a header-only dependency: the system's copy, else a pinned download.
function(nnshim_headers name header subdirectory url sha256)
  # Headers suit any target, so a cross build may use the host's.
  find_path(NNSHIM_${name}_INCLUDE ${header} CMAKE_FIND_ROOT_PATH_BOTH)
  set(include "${NNSHIM_${name}_INCLUDE}")
  if(NOT include)
    set(home "${CMAKE_BINARY_DIR}/_deps/${name}")
    if(NOT EXISTS "${home}/source")
      message(STATUS "${header} is not installed; downloading ${url}")
      file(DOWNLOAD "${url}" "${home}/source.tar.gz" STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 30)
      list(GET status 0 failed)
      if(failed)
        message(FATAL_ERROR "${header} is not installed, and downloading it failed. "
                            "Install libflatbuffers-dev and libhwy-dev (conda-forge: flatbuffers and libhwy).")
      endif()
      file(SHA256 "${home}/source.tar.gz" found)
      if(NOT found STREQUAL sha256)
        message(FATAL_ERROR "${url} has the SHA-256 ${found}, expected ${sha256}.")
      endif()
      file(ARCHIVE_EXTRACT INPUT "${home}/source.tar.gz" DESTINATION "${home}/source")
    endif()
    file(GLOB root LIST_DIRECTORIES ON "${home}/source/*")
    set(include "${root}/${subdirectory}")
  endif()

  # Expose this library's folder alone: all of /usr/include would shadow a cross compiler's own C library.
  cmake_path(GET header PARENT_PATH folder)
  set(view "${CMAKE_BINARY_DIR}/_deps/include")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${include}/${folder}" "${view}/${folder}" SYMBOLIC)
  add_library(nnshim_${name} INTERFACE)
  target_include_directories(nnshim_${name} SYSTEM INTERFACE "${view}")
endfunction()

# Releases that are too old lack these two headers.
nnshim_headers(flatbuffers flatbuffers/verifier.h include
               https://github.com/google/flatbuffers/archive/refs/tags/v2.0.8.tar.gz
               f97965a727d26386afaefff950badef2db3ab6af9afe23ed6d94bfb65f95f37e)
nnshim_headers(highway hwy/per_target.h . https://github.com/google/highway/archive/refs/tags/1.0.3.tar.gz
               566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e)
