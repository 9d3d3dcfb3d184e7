#pragma once

#include <filesystem>

#include "model/program.h"

namespace hone::model {

/// Writes the program's constants one at a time. The file starts with a checksum of the rest, which this gives.
u64 write_weights(Graph& graph, const Program& program, const std::filesystem::path& path);

/// C source of `map_weights$`, which finds that file and sets `stored$` to it. `folder` is where it was written.
/// It goes first in a file, and its private names end in `$`, so that a model may be called anything.
std::string weights_source(const Program& program, u64 checksum, const std::filesystem::path& folder);

}  // namespace hone::model
