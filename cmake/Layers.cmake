# hone_layer(FOLDER [USES FOLDER...] [LINKS LIBRARY...] [GLUE])
#
# Makes a library of a folder of src/, named after it: backend/cpu gives hone_backend_cpu. `src` is on no include
# path. A layer sees its own headers and those of the layers that it USES, through links in the build folder, so an
# include that points up does not compile.
function(hone_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer GLUE "" "USES;LINKS")
  string(REPLACE / _ name hone_${folder})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})

  set(view ${PROJECT_BINARY_DIR}/layers/${name}/src)
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
  target_include_directories(${name} PUBLIC ${view})

  list(TRANSFORM layer_USES REPLACE / _)
  list(TRANSFORM layer_USES PREPEND hone_)
  target_link_libraries(${name} PUBLIC ${layer_USES} ${layer_LINKS})
  if(layer_GLUE)
    hone_glue(${name})
  endif()
endfunction()

# For code that takes no time to speak of in a job. It compiles about a third faster this way.
function(hone_glue)
  foreach(target IN LISTS ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endforeach()
endfunction()

# Lets the target's sources take each file as a string literal, with `#include "NAME.inc"`.
function(hone_embed_text target)
  foreach(path IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    cmake_path(GET path FILENAME name)
    file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
