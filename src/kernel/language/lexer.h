#pragma once

#include <string_view>
#include <vector>

#include "kernel/source.h"

namespace hone::lang {

/// A fault at a byte of the source.
struct SyntaxError {
  size_t offset;
  std::string message;
};

struct Token {
  enum class Kind : std::uint8_t { name, integer, real, symbol, end_of_line, end_of_file };
  Kind kind;
  std::string_view text;
  size_t offset;
};

/// Line ends inside brackets are dropped. The last tokens are a line's end and the file's. Throws SyntaxError.
std::vector<Token> tokenize(std::string_view text);

/// `file:line:column: message`, the line, and a caret.
std::string render(const SyntaxError& error, const Source& source);

}  // namespace hone::lang
