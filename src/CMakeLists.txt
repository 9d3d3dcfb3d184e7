# Each library takes every source file in the folders it names.
function(hone_library name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
endfunction()

hone_library(hone_support support)
target_link_libraries(hone_support PUBLIC fmt::fmt nlohmann_json::nlohmann_json deps::msgpack deps::xxhash Threads::Threads)

hone_library(hone_control control)
target_link_libraries(hone_control PUBLIC hone_support)
target_compile_definitions(hone_control INTERFACE HONE_VERSION="${PROJECT_VERSION}")

set_target_properties(hone_support hone_control PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

add_library(hone_client SHARED client/client.cpp)
target_include_directories(hone_client PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hone_client PUBLIC cxx_std_20)
target_link_libraries(hone_client PRIVATE hone_control)
file(RELATIVE_PATH programs_from_library /${CMAKE_INSTALL_LIBDIR} /${CMAKE_INSTALL_BINDIR})
target_compile_definitions(hone_client PRIVATE HONE_PROGRAMS_FROM_LIBRARY="${programs_from_library}")
set_target_properties(hone_client PROPERTIES OUTPUT_NAME hone EXPORT_NAME client SOVERSION 0 CXX_VISIBILITY_PRESET hidden)

add_library(hone_plugin_api INTERFACE)
target_include_directories(hone_plugin_api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                     $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hone_plugin_api INTERFACE cxx_std_20)
set_target_properties(hone_plugin_api PROPERTIES EXPORT_NAME plugin)

hone_library(hone_core ir lang target schedule space cost lower check measure store search tuning dispatch)
target_link_libraries(hone_core PUBLIC hone_control PRIVATE deps::hwloc deps::xgboost SQLite::SQLite3)
target_precompile_headers(hone_core PRIVATE <algorithm> <functional> <map> <memory> <optional> <random> <span> <string>
                          <fmt/format.h>)

hone_library(hone_plugin plugin report)
target_link_libraries(hone_plugin PUBLIC hone_core)
target_compile_options(hone_plugin PRIVATE $<$<CONFIG:Release>:-O1>)
target_precompile_headers(hone_plugin PRIVATE <random> <fmt/format.h> <nlohmann/json.hpp>)
file(RELATIVE_PATH python_from_programs /${CMAKE_INSTALL_BINDIR} /${python_folder})
target_compile_definitions(hone_plugin PRIVATE HONE_PYTHON_FROM_PROGRAMS="${python_from_programs}")
# The page's style and script become string literals.
foreach(part css js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page.${part})
  file(READ report/page.${part} text)
  file(CONFIGURE OUTPUT embedded/page.${part}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endforeach()
target_include_directories(hone_plugin PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)

hone_library(hone_cuda cuda)
target_link_libraries(hone_cuda PUBLIC hone_core)
target_compile_options(hone_cuda PRIVATE $<$<CONFIG:Release>:-O1>)

hone_library(hone_cluster cluster config)
target_link_libraries(hone_cluster PUBLIC hone_core OpenSSL::SSL spdlog::spdlog PRIVATE tomlplusplus::tomlplusplus)
target_compile_options(hone_cluster PRIVATE $<$<CONFIG:Release>:-O1>)

hone_library(hone_codegen codegen)
target_link_libraries(hone_codegen PUBLIC hone_core deps::llvm)
target_precompile_headers(hone_codegen PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)

hone_library(hone_worker worker)
target_link_libraries(hone_worker PUBLIC hone_codegen hone_cuda)

hone_library(hone_model model)
target_link_libraries(hone_model PUBLIC hone_worker hone_plugin deps::onnx PRIVATE deps::zip)
target_compile_options(hone_model PRIVATE $<$<CONFIG:Release>:-O1>)
target_precompile_headers(hone_model PRIVATE <filesystem> <functional> <map> <set> <fmt/format.h> <onnx/onnx_pb.h>)
