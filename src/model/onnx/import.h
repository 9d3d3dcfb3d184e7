#pragma once

#include <filesystem>

#include "model/graph.h"

namespace hone::model {

/// Whether a product with weights in blocks rounds its other operand to bytes: never, where the file allows, or
/// always.
enum class Activations : std::uint8_t { exact, as_allowed, quantized };

struct ImportOptions {
  std::map<std::string, i64> sizes;  ///< Of the symbolic dimensions.
  bool optimizes = true;             ///< Otherwise each operator is computed as it is written.
  int lanes = 0;                     ///< Of the target's `f32` vectors, or 0 for a GPU.
  bool nudges = false;               ///< See `nudge_discrete_step`.
  SizeRanges ranges = {};            ///< Of the dimensions that are left to each call.
  Activations activations = Activations::as_allowed;
  i64 context = 0;  ///< If not 0, the model is a decoder for so many tokens. See `decoder.h`.
};

/// Throws InputError, which names every unbound dimension and unsupported operator at once.
Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options);

}  // namespace hone::model
