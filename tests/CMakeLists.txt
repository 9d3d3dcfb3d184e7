find_package(Catch2 2.13 REQUIRED)
include(Catch)

add_library(hone_test_support STATIC support/execution.cpp support/kernels.cpp support/main.cpp)
target_include_directories(hone_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(hone_test_support PUBLIC hone_worker Catch2::Catch2)
target_compile_definitions(hone_test_support PUBLIC HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests spend their time in the library, and compile far faster unoptimised.
target_compile_options(hone_test_support PUBLIC -O0)

# A program for each folder, whose name is also its tests' CTest label.
function(hone_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(test-${folder} ${sources})
  target_link_libraries(test-${folder} PRIVATE hone_test_support ${ARGN})
  add_dependencies(test-${folder} hone)
  catch_discover_tests(test-${folder} PROPERTIES LABELS ${folder} TIMEOUT 900)
endfunction()

hone_tests(unit)
hone_tests(error)
hone_tests(correctness)
hone_tests(fuzz)
hone_tests(actors hone_actors)
hone_tests(e2e hone_control)
