#include "service/cluster/address.h"

#include <algorithm>
#include <charconv>

#include "support/errors.h"

namespace hone {

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Address parse_address(const std::string& text) {
  const size_t colon = text.rfind(':');
  Address address{text.substr(0, colon)};
  const bool bracketed = address.host.starts_with('[') && address.host.ends_with(']');
  if (bracketed) address.host = address.host.substr(1, address.host.size() - 2);
  const auto is_allowed = [&](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || (bracketed && (c == ':' || c == '%'));
  };
  const char* end = text.data() + text.size();
  if (colon == std::string::npos || std::from_chars(text.data() + colon + 1, end, address.port).ptr != end ||
      address.port < 1 || address.port > 65535 || address.host.empty() ||
      !std::ranges::all_of(address.host, is_allowed))
    throw input_error("'{:.80}' is not HOST:PORT, with a port from 1 to 65535", text);
  return address;
}

}  // namespace hone
