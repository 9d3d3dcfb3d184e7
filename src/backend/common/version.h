#pragma once

namespace hone {

/// Raise this when the same trace comes to give different code. Records of other versions are then only seeds.
constexpr int codegen_version = 8;

/// The entry points of a candidate's object file:
///   void hone_prepare(void** arguments, void* prepacked, void* workspace);
///   void hone_run(void** arguments, const void* prepacked, void* workspace, int threads);
/// If the kernel has run-time sizes, `arguments` ends with a pointer to their values, as 64-bit integers.
constexpr const char* prepare_symbol = "hone_prepare";
constexpr const char* run_symbol = "hone_run";
/// What it calls for a parallel loop. See `export/runtime/threads.h`.
constexpr const char* parallel_symbol = "hone_parallel";

}  // namespace hone
