set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Structs are often built with designated initialisers that leave fields at their defaults.
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
# A switch over an enum names every value, even if it has a default, so a forgotten case does not compile.
add_compile_options(-Werror=switch -Werror=switch-enum)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 raises this inside std::string's own operator+ (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_UNITY_BUILD)
  # GCC takes the included sources for headers.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
if(HONE_WERROR)
  add_compile_options(-Werror)
endif()
if(HONE_SANITIZE)
  add_compile_options(-fsanitize=${HONE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HONE_SANITIZE})
  # To spawn an actor with no arguments, CAF binds a reference to a null, empty tuple. ASan still sees a null access.
  target_compile_options(deps::caf INTERFACE -fno-sanitize=null)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # In this mode a miss does not run the preprocessor twice.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_DEPEND=1 ${CCACHE})
endif()
