#pragma once

#include <string>

namespace hone {

struct Address {
  std::string host;
  int port = 0;

  std::string text() const;
  friend bool operator==(const Address&, const Address&) = default;
};

/// `HOST:PORT`, with an IPv6 address in brackets. Throws InputError.
Address parse_address(const std::string& text);

}  // namespace hone
