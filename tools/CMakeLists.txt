foreach(child builder runner)
  add_executable(hone-${child} children/${child}_main.cpp)
  target_link_libraries(hone-${child} PRIVATE hone_trial_worker)
endforeach()

add_executable(hone-model children/model_main.cpp)
target_link_libraries(hone-model PRIVATE hone_model)

add_executable(hone-plugin-host plugin_host/main.cpp plugin_host/methods.cpp plugin_host/remote_task.cpp)
target_include_directories(hone-plugin-host PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hone-plugin-host PRIVATE hone_service_plugin)
target_link_options(hone-plugin-host PRIVATE LINKER:--as-needed)

add_executable(honed honed/main.cpp honed/metrics.cpp honed/roles.cpp)
target_link_libraries(honed PRIVATE hone_actors CLI11::CLI11 prometheus-cpp::pull)
add_dependencies(honed hone-builder hone-runner hone-model hone-plugin-host)

file(GLOB sources CONFIGURE_DEPENDS hone/*.cpp)
add_executable(hone ${sources})
target_include_directories(hone PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hone PRIVATE hone_service_cluster hone_service_tuning CLI11::CLI11)
hone_embed_text(hone ${PROJECT_SOURCE_DIR}/config/completion.bash)
# The CLI starts for every command, and uses none of the search's large libraries.
target_link_options(hone PRIVATE LINKER:--as-needed)
add_dependencies(hone honed)

# For developers: it times a corpus, and trains the model that ships. It is not installed.
file(GLOB sources CONFIGURE_DEPENDS cost_model/*.cpp)
add_executable(hone-cost-model ${sources})
target_include_directories(hone-cost-model PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hone-cost-model PRIVATE hone_trial_worker CLI11::CLI11)

hone_glue(hone honed hone-cost-model hone-builder hone-runner hone-model hone-plugin-host)

# Compiling and searching spend a sixth of their time in glibc's allocator. Sanitizers bring their own.
if(NOT HONE_SANITIZE)
  target_link_libraries(honed PRIVATE deps::mimalloc)
  target_link_libraries(hone-builder PRIVATE deps::mimalloc)
  target_link_libraries(hone-cost-model PRIVATE deps::mimalloc)
endif()
