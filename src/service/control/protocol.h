#pragma once

#include "support/json.h"

/// The control protocol: msgpack maps over a Channel. A request is {"version", "command", ...}. Its reply is
/// {"result"}, or {"error", "input_at_fault"}.
namespace hone::control {

constexpr int version = 1;

std::string pack(const Json& message);
/// Throws InputError for bytes that are not a msgpack map, or are nested too deeply.
Json unpack(std::string_view bytes);

}  // namespace hone::control
