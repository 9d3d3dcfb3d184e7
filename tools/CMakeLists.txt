foreach(child builder runner)
  add_executable(hone-${child} children/${child}_main.cpp)
  target_link_libraries(hone-${child} PRIVATE hone_worker)
endforeach()

add_executable(honed honed/main.cpp)
target_link_libraries(honed PRIVATE hone_actors CLI11::CLI11)
add_dependencies(honed hone-builder hone-runner)

add_executable(hone hone/commands.cpp hone/display.cpp hone/main.cpp hone/options.cpp hone/record_files.cpp)
target_include_directories(hone PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hone PRIVATE hone_control CLI11::CLI11 spdlog::spdlog)
add_dependencies(hone honed)

foreach(program hone honed)
  target_compile_options(${program} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

# Compiling and searching spend a sixth of their time in glibc's allocator. Sanitizers bring their own.
if(NOT HONE_SANITIZE)
  target_link_libraries(honed PRIVATE deps::mimalloc)
  target_link_libraries(hone-builder PRIVATE deps::mimalloc)
endif()
