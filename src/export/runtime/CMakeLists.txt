# Compiles the runtime to LLVM bitcode for each architecture, and embeds that in the library that exports.
find_program(HONE_CLANG NAMES clang-19 clang HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
set(parts x86_64/cpu x86_64/cuda x86_64/kernel x86_64/model aarch64/cpu aarch64/cuda aarch64/kernel aarch64/model
          hexagon/cpu hexagon/kernel)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH architecture)
  cmake_path(GET part FILENAME name)
  set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/${architecture}_${name}.bc)
  add_custom_command(
    OUTPUT ${bitcode} DEPENDS ${name}.c features.h runtime.h ../library/constants.h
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

# Nothing links with this. It gives clang-tidy the commands for the runtime's sources.
add_library(hone_export_runtime_checked OBJECT EXCLUDE_FROM_ALL cpu.c cuda.c kernel.c model.c)
set_target_properties(hone_export_runtime_checked PROPERTIES UNITY_BUILD OFF)
target_compile_options(hone_export_runtime_checked PRIVATE -ffreestanding -Wno-pedantic)
