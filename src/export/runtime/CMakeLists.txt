# Compiles the runtime to LLVM bitcode for each architecture, and embeds that in the library that exports.
find_program(HONE_CLANG NAMES clang-19 clang HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
set(parts x86_64/half hexagon/cpu hexagon/kernel hexagon/serial)
foreach(name cores cpu cuda decoder kernel model serial threads)
  list(APPEND parts x86_64/${name} aarch64/${name})
endforeach()
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH architecture)
  cmake_path(GET part FILENAME name)
  set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/${architecture}_${name}.bc)
  add_custom_command(
    OUTPUT ${bitcode} DEPENDS ${name}.c features.h libc.h runtime.h threads.h ../library/constants.h
    COMMAND ${HONE_CLANG} --target=${architecture}-unknown-linux -std=gnu17 -O2 -fno-vectorize -fno-slp-vectorize
            -fno-unroll-loops -fPIC -ffreestanding -Wall -Wextra $<$<BOOL:${HONE_WERROR}>:-Werror> -emit-llvm
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c -o ${bitcode}
    COMMAND_EXPAND_LISTS)
  list(APPEND files ${bitcode})
  string(APPEND rows "BITCODE(${architecture}_${name}, \"${bitcode}\")\n")
endforeach()
file(CONFIGURE OUTPUT bitcode.inc CONTENT "@rows@" @ONLY)

add_library(hone_export_runtime STATIC bitcode.cpp ${files})
target_include_directories(hone_export_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/src)
set_source_files_properties(bitcode.cpp PROPERTIES OBJECT_DEPENDS "${files}" SKIP_UNITY_BUILD_INCLUSION ON)
# ccache cannot see that the assembler reads the bitcode.
set_target_properties(hone_export_runtime PROPERTIES CXX_COMPILER_LAUNCHER "")

# Hone's runner times candidates with the same pool.
add_library(hone_threads STATIC threads.c)
target_include_directories(hone_threads INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/view)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/view/export/runtime)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/threads.h ${CMAKE_CURRENT_BINARY_DIR}/view/export/runtime/threads.h SYMBOLIC)
target_compile_options(hone_threads PRIVATE -fno-builtin -Wno-pedantic)
target_link_libraries(hone_threads PUBLIC Threads::Threads)

# Nothing links with this. It gives clang-tidy the commands for the runtime's sources.
add_library(hone_export_runtime_checked OBJECT EXCLUDE_FROM_ALL cores.c cpu.c cuda.c decoder.c half.c kernel.c model.c
                                                                serial.c)
set_target_properties(hone_export_runtime_checked PROPERTIES UNITY_BUILD OFF)
target_compile_options(hone_export_runtime_checked PRIVATE -ffreestanding -Wno-pedantic)
