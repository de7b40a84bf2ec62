add_executable(nnshim_run_graph run_graph.cpp)
target_link_libraries(nnshim_run_graph PRIVATE nnshim_core)

# Android's library exports its table alone.
if(NOT ANDROID)
  add_executable(nnshim_execution_overhead execution_overhead.cpp)
  target_link_libraries(nnshim_execution_overhead PRIVATE neuralnetworks)
endif()
