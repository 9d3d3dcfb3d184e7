#pragma once

#include "kernel/ir/kernel.h"
#include "target/target.h"

namespace hone {

/// What a program sees of an exported library.
struct Interface {
  Kernel ports;  ///< Its name and its arguments.
  /// 16 hex digits that tell it from another library of the same name: a kernel's key, or a model's digest.
  std::string identity;
  bool is_model = false;
  i64 context = 0;  ///< Of a decoder, whose ports are the tokens, the caches and the logits. Otherwise 0.

  const std::string& name() const { return ports.name; }
  /// Each function has a second symbol with the identity in it, and the header links to that one.
  std::string exact_symbol(const std::string& suffix) const { return name() + suffix + "_" + identity; }
};

}  // namespace hone
