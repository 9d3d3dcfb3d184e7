#pragma once

#include "export/library/library.h"
#include "kernel/source.h"
#include "model/graph.h"

namespace hone::model {

/// A model as calls of kernels, with a place for every tensor.
struct Program {
  struct Task {
    Source source;
    Kernel kernel;
    i64 calls = 0;
  };

  Kernel ports;  ///< The model's name, with its inputs and then its outputs.
  std::vector<Task> tasks;
  std::vector<KernelCall> calls;
  std::map<int, i64> stored;  ///< Where each constant is in the file. Its start is kept for a header.
  i64 file_bytes = tensor_alignment;
  i64 arena_bytes = 0;
  i64 weight_bytes = 0;  ///< Without the tables, of which a call reads only a little.
};

/// With `fuse`, the graph's passes run first. Otherwise each stage is a kernel. Throws InputError.
Program make_program(const std::string& name, Graph& graph, bool fuse);

}  // namespace hone::model
