#pragma once

#include <nlohmann/json.hpp>

namespace hone {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as in a file's name, come out as replacement characters.
inline std::string to_text(const Json& document, int indent = -1) {
  return document.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace hone
