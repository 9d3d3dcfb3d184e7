cmake_minimum_required(VERSION 3.25)
project(TuneKernel LANGUAGES CXX)

find_package(Hone 0.1 REQUIRED)
add_executable(tune_kernel tune_kernel.cpp)
target_link_libraries(tune_kernel PRIVATE Hone::client)
