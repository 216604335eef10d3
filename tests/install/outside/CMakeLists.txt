# A project that knows Unmoat only as it is installed.
cmake_minimum_required(VERSION 3.20)
project(outside C CXX)
find_package(unmoat 0.1 REQUIRED)

add_executable(in_c ../../../examples/linear.c)
add_executable(in_cpp program.cpp)
target_link_libraries(in_c PRIVATE unmoat::unmoat m)
target_link_libraries(in_cpp PRIVATE unmoat::unmoat)
