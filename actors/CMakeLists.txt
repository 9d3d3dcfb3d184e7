file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(hone_actors STATIC ${sources})
target_include_directories(hone_actors PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(hone_actors PUBLIC hone_cluster hone_plugin deps::caf)
file(RELATIVE_PATH targets_from_programs /${CMAKE_INSTALL_BINDIR} /${targets_folder})
target_compile_definitions(hone_actors PRIVATE HONE_TARGETS_FROM_PROGRAMS="${targets_from_programs}")
target_precompile_headers(hone_actors PRIVATE <caf/all.hpp> <msgpack.hpp> <nlohmann/json.hpp> <spdlog/spdlog.h> <random>)
# Actors only deliver messages, and CAF's templates take twice as long to compile at -O2.
target_compile_options(hone_actors PRIVATE $<$<CONFIG:Release>:-O1>)
