cmake_minimum_required(VERSION 3.25)
project(WholeTiles LANGUAGES CXX)

find_package(Hone REQUIRED)
add_library(whole_tiles MODULE whole_tiles.cpp)
target_link_libraries(whole_tiles PRIVATE Hone::plugin)
