# Each library takes every source file in the folders it names.
function(hone_library name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
endfunction()

hone_library(hone_support support)
target_link_libraries(hone_support PUBLIC fmt::fmt nlohmann_json::nlohmann_json deps::msgpack deps::xxhash Threads::Threads)

hone_library(hone_control control)
target_link_libraries(hone_control PUBLIC hone_support)
target_compile_definitions(hone_control INTERFACE HONE_VERSION="${PROJECT_VERSION}")

hone_library(hone_core ir lang target schedule space cost lower check measure store search tuning)
target_link_libraries(hone_core PUBLIC hone_control PRIVATE deps::hwloc deps::xgboost SQLite::SQLite3)
target_precompile_headers(hone_core PRIVATE <algorithm> <functional> <map> <memory> <optional> <random> <span> <string>
                          <fmt/format.h>)

hone_library(hone_codegen codegen)
target_link_libraries(hone_codegen PUBLIC hone_core deps::llvm)
target_precompile_headers(hone_codegen PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)

hone_library(hone_worker worker)
target_link_libraries(hone_worker PUBLIC hone_codegen)
