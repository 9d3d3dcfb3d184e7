#pragma once

#include <string>
#include <vector>

namespace hone::cuda {

/// The types and helpers that generated code uses. It needs no header.
std::string prelude_for(const std::string& code);

struct Helper {
  std::string use;  ///< It is included if this occurs in the code, or in a later helper that is.
  std::string text;
};

/// Those that move and multiply tiles.
std::vector<Helper> tile_helpers();

}  // namespace hone::cuda
