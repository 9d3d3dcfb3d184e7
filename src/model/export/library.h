#pragma once

#include <filesystem>

#include "model/program.h"
#include "schedule/loop_tree.h"
#include "target/target.h"

namespace hone::model {

/// Takes the model's ports as an array, and a stream. Only the libraries that Hone runs itself have it.
constexpr const char* array_entry = "run$with_array";

struct LibraryOrder {
  Target target;
  std::map<std::string, Trace> schedules;  ///< By the kernel's key. A kernel with none gets the safe one.
  std::filesystem::path folder;
  bool has_array_entry = false;
};

/// Writes the header, the libraries and the weights, and gives their names.
std::vector<std::string> write_library(Graph& graph, const Program& program, const LibraryOrder& order);

/// What is particular to a kind of device.
struct Runtime {
  std::string
      source;  ///< C that defines `int load$(const char* path)` and `int run$(void* const* ports, void* stream)`.
  std::vector<std::string> objects;
};
Runtime cpu_runtime(const Program& program, const std::vector<LoopTree>& trees, const Target& target);
Runtime gpu_runtime(const Program& program, const std::vector<LoopTree>& trees, const Target& target);

/// Where each call's plan starts when they lie one after another, and lastly their end.
std::vector<i64> plan_offsets(const Program& program, const std::vector<LoopTree>& trees);

}  // namespace hone::model
