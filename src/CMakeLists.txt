# The layers, from the bottom up. docs/architecture.md says what each is for.
hone_layer(support LINKS fmt::fmt nlohmann_json::nlohmann_json deps::msgpack deps::xxhash Threads::Threads)
hone_layer(kernel USES support)
hone_layer(target USES kernel LINKS deps::hwloc)
hone_layer(schedule USES kernel)

hone_layer(backend/common USES schedule target)
hone_layer(backend/c USES backend/common GLUE)
hone_layer(backend/cuda USES backend/c GLUE)
hone_layer(backend/cpu USES backend/common LINKS deps::llvm)

add_subdirectory(export/runtime)
hone_layer(export/header USES target GLUE)
hone_layer(export/library USES export/header backend/cpu backend/cuda LINKS hone_export_runtime GLUE)

hone_layer(search USES backend/common LINKS deps::xgboost)
set(trained_model ${CMAKE_CURRENT_SOURCE_DIR}/search/trained/cpu.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${trained_model})
# Neither the build nor ccache can see that the assembler reads the file, so its hash is put in the command.
file(SHA1 ${trained_model} digest)
set_source_files_properties(search/trained/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS
                            "HONE_TRAINED_MODEL=\"${trained_model}\";HONE_TRAINED_MODEL_DIGEST=${digest}")
hone_layer(trial/requests USES search GLUE)
hone_layer(trial/worker USES trial/requests export/library LINKS hone_threads GLUE)
hone_layer(model USES trial/worker LINKS deps::onnx deps::zip GLUE)

hone_layer(service/control USES kernel GLUE)
hone_layer(service/store USES trial/requests LINKS SQLite::SQLite3 GLUE)
hone_layer(service/dispatch USES trial/requests GLUE)
hone_layer(service/tuning USES service/control service/dispatch service/store GLUE)
hone_layer(service/plugin USES service/tuning backend/c GLUE)
hone_layer(service/report USES service/control service/store GLUE)
hone_layer(service/cluster USES service/dispatch LINKS OpenSSL::SSL spdlog::spdlog GLUE)
hone_layer(service/config USES service/cluster LINKS tomlplusplus::tomlplusplus GLUE)

target_include_directories(hone_support PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(hone_service_control INTERFACE HONE_VERSION="${PROJECT_VERSION}")

file(RELATIVE_PATH python_from_programs /${CMAKE_INSTALL_BINDIR} /${python_folder})
target_compile_definitions(hone_service_plugin PRIVATE HONE_PYTHON_FROM_PROGRAMS="${python_from_programs}")

hone_embed_text(hone_backend_c backend/c/prelude.h)
hone_embed_text(hone_service_report service/report/page.css service/report/page.js)

# The two libraries that users link with.
set_target_properties(hone_support hone_kernel hone_service_control PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden)
add_library(hone_client SHARED service/client/client.cpp)
target_include_directories(hone_client PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hone_client PUBLIC cxx_std_20)
target_link_libraries(hone_client PRIVATE hone_service_control)
file(RELATIVE_PATH programs_from_library /${CMAKE_INSTALL_LIBDIR} /${CMAKE_INSTALL_BINDIR})
target_compile_definitions(hone_client PRIVATE HONE_PROGRAMS_FROM_LIBRARY="${programs_from_library}")
set_target_properties(hone_client PROPERTIES OUTPUT_NAME hone EXPORT_NAME client SOVERSION 0 CXX_VISIBILITY_PRESET hidden)

add_library(hone_plugin_api INTERFACE)
target_include_directories(hone_plugin_api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                     $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hone_plugin_api INTERFACE cxx_std_20)
set_target_properties(hone_plugin_api PROPERTIES EXPORT_NAME plugin)
