# A project of its own, built against an installed nnshim.
cmake_minimum_required(VERSION 3.22)
project(nnshim_example LANGUAGES C)

find_package(nnshim REQUIRED)
add_executable(add add.c)
target_link_libraries(add PRIVATE nnshim::neuralnetworks)
