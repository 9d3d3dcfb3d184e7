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
    std::vector<std::string> nodes = {};  ///< The ONNX nodes that those calls compute.
  };

  Kernel ports;  ///< The model's name, with its inputs and then its outputs.
  std::vector<Task> tasks;
  /// A place in the weights file is the id of its constant, until a library is written.
  std::vector<KernelCall> calls;
  i64 arena_bytes = 0;
  i64 weight_bytes = 0;  ///< Without the tables, of which a call reads only a little.
};

/// With `fuse`, the graph's passes run first. Otherwise each stage is a kernel. Throws InputError.
Program make_program(const std::string& name, Graph& graph, bool fuse);

}  // namespace hone::model
