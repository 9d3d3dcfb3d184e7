file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(hone_actors STATIC ${sources})
target_include_directories(hone_actors PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(hone_actors PUBLIC hone_export_header hone_service_config hone_service_plugin hone_service_report
                                         deps::caf)
file(RELATIVE_PATH targets_from_programs /${CMAKE_INSTALL_BINDIR} /${targets_folder})
target_compile_definitions(hone_actors PRIVATE HONE_TARGETS_FROM_PROGRAMS="${targets_from_programs}")
hone_glue(hone_actors)
