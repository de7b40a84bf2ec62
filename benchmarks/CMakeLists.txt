# Each file is a program: run_graph.cpp builds nnshim_run_graph.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(nnshim_${name} ${source})
  target_link_libraries(nnshim_${name} PRIVATE nnshim_core)
endforeach()
