find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.13 CONFIG REQUIRED)

# NO_EXTRAS leaves out link-time optimisation, which would double the build time for no gain.
pybind11_add_module(_core NO_EXTRAS arrays.cpp files.cpp graph.cpp layers.cpp model.cpp module.cpp runner.cpp
                    signatures.cpp survey.cpp)
target_link_libraries(_core PRIVATE nnshim_core)
# Only Runner::run is timed, and the rest compiles much faster for size.
set_source_files_properties(files.cpp graph.cpp layers.cpp model.cpp module.cpp signatures.cpp survey.cpp
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

if(NNSHIM_FUZZ)
  target_compile_options(_core PRIVATE ${NNSHIM_NO_COVERAGE} -O0)
endif()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION nnshim)
endif()
