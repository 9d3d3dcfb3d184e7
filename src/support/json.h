#pragma once

#include <nlohmann/json.hpp>

namespace hone {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as in a file's name, come out as replacement characters.
inline std::string to_text(const Json& document, int indent = -1) {
  return document.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace hone

/// Applies a macro to each of up to 63 arguments, with the helper behind the JSON library's own field lists.
#define HONE_FOR_EACH(macro, ...) NLOHMANN_JSON_PASTE(macro, __VA_ARGS__)

/// Calls `field("name", object.name)` for each member. Renaming such a member changes a stored format.
#define HONE_FIELDS(...) HONE_FOR_EACH(HONE_FIELD, __VA_ARGS__)
#define HONE_FIELD(name) field(#name, object.name);
