#pragma once

#include <map>
#include <string>

#include "kernel/source.h"
#include "support/arithmetic.h"

namespace hone {

/// An ONNX file, which the daemon reads and splits into the job's kernels.
struct ModelSpec {
  std::string path;  ///< Absolute.
  std::map<std::string, i64> sizes;
  i64 weight_bytes = 0;           ///< That a call reads through. The daemon finds them with the kernels.
  bool plain_arithmetic = false;  ///< No rewrite that rounds otherwise than the operators as they are written.
  std::string inputs;             ///< The absolute path of an .npz file to check it on, if any,
  std::string expect;             ///< and of one with the outputs that it must then give.
  /// Stands for its files, sizes and arithmetic. The daemon finds it too, and from then on refuses files that
  /// differ.
  std::string digest;
  SizeRanges ranges = {};
  i64 context = 0;                    ///< If not 0, it is a decoder for sequences of up to so many tokens.
  bool quantize_activations = false;  ///< Even where the file's `accuracy_level` does not ask for that.
  std::string warning = {};           ///< From reading it, for its job to show.
};

/// A decoder's run-time sizes: the position of a call's first token, from 1, and the number of its tokens. One that
/// takes a token at a time has only the first.
constexpr const char* decoder_position = "position";
constexpr const char* decoder_tokens = "tokens";

inline bool is_model_path(std::string_view path) { return path.ends_with(".onnx"); }

}  // namespace hone
