#pragma once

#include "model/program.h"

namespace hone::model {

struct LibraryOrder {
  Target target;
  std::map<std::string, Trace> schedules;  ///< By the kernel's key. A kernel with none gets the safe one.
  std::filesystem::path folder;
  bool has_array_entry = false;
};

/// Writes the header, the libraries and the weights, and gives their names.
std::vector<std::string> write_library(Graph& graph, const Program& program, const LibraryOrder& order);

}  // namespace hone::model
