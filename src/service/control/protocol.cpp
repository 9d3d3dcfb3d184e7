#include "service/control/protocol.h"

#include <msgpack.hpp>

#include "hone/error.h"

namespace hone::control {

std::string pack(const Json& message) {
  std::string bytes;
  Json::to_msgpack(message, bytes);
  return bytes;
}

Json unpack(std::string_view bytes) {
  constexpr size_t most_items = 1 << 20;
  constexpr size_t most_fields = 1 << 12;
  constexpr size_t deepest = 16;
  try {
    // The JSON library's reader recurses without a limit, so msgpack's own goes first.
    msgpack::unpack(bytes.data(), bytes.size(), nullptr, nullptr,
                    msgpack::unpack_limit(most_items, most_fields, bytes.size(), bytes.size(), 0, deepest));
    if (Json message = Json::from_msgpack(bytes); message.is_object()) return message;
  } catch (const std::exception& error) {
    throw InputError(std::string("malformed control message: ") + error.what());
  }
  throw InputError("malformed control message: it is not a map");
}

}  // namespace hone::control
