#include "kernel/language/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace hone::lang {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::string_view no_break_space = "\xC2\xA0";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_part(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool is_line_break(char c) { return c == '\n' || c == '\r'; }
bool continues_character(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }
size_t start_of(std::string_view text) { return text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; }

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text), at_(start_of(text)) {}

  std::vector<Token> run() {
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
      throw SyntaxError{0, "the file is UTF-16; save it as UTF-8"};
    }
    while (at_ < text_.size()) step();
    if (!open_.empty())
      throw SyntaxError{open_.back(), fmt::format("this '{}' is never closed", text_[open_.back()])};
    emit(Token::Kind::end_of_line, at_);
    emit(Token::Kind::end_of_file, at_);
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool is_at_range() const { return peek() == '.' && peek(1) == '.'; }
  void emit(Token::Kind kind, size_t start) { tokens_.push_back({kind, text_.substr(start, at_ - start), start}); }
  void skip_while(bool (*wanted)(char)) {
    while (at_ < text_.size() && wanted(text_[at_])) ++at_;
  }

  void step() {
    const size_t start = at_;
    const char c = peek();
    if (c == ' ' || c == '\t' || c == '\f') {
      ++at_;
    } else if (text_.substr(at_).starts_with(no_break_space)) {
      at_ += no_break_space.size();
    } else if (c == '#') {
      skip_while([](char next) { return !is_line_break(next); });
    } else if (is_line_break(c)) {
      if (open_.empty()) emit(Token::Kind::end_of_line, start);
      ++at_;
    } else if (is_at_range()) {
      at_ += 2;
      emit(Token::Kind::symbol, start);
    } else if (is_digit(c) || (c == '.' && is_digit(peek(1)))) {
      number();
    } else if (is_name_part(c)) {
      skip_while(is_name_part);
      if (at_ - start > limits::name_length) {
        throw SyntaxError{start, fmt::format("a name may have {} characters at most", limits::name_length)};
      }
      emit(Token::Kind::name, start);
    } else {
      symbol();
    }
  }

  void number() {
    const size_t start = at_;
    skip_while(is_digit);
    const size_t digits_end = at_;
    if (peek() == '.' && !is_at_range()) {
      ++at_;
      skip_while(is_digit);
    }
    const size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_while(is_digit);
    }
    if (is_name_part(peek()) || (peek() == '.' && !is_at_range())) throw SyntaxError{start, "malformed number"};
    emit(at_ == digits_end ? Token::Kind::integer : Token::Kind::real, start);
  }

  void symbol() {
    const size_t start = at_;
    const char c = text_[at_++];
    const bool is_shift = (c == '<' || c == '>') && peek() == c;
    if (is_shift || (std::string_view("<>=!").find(c) != std::string_view::npos && peek() == '=')) {
      ++at_;
    } else if (c == '(' || c == '[') {
      open_.push_back(start);
    } else if (c == ')' || c == ']') {
      if (open_.empty()) throw SyntaxError{start, fmt::format("this '{}' closes nothing", c)};
      open_.pop_back();
    } else if (std::string_view("+-*/%<>=,:&|^~").find(c) == std::string_view::npos) {
      const auto byte = static_cast<unsigned char>(c);
      throw SyntaxError{start,
                        std::isprint(byte) != 0
                            ? fmt::format("unexpected character '{}'", c)
                            : fmt::format("unexpected byte 0x{:02X}; only comments may go beyond ASCII", byte)};
    }
    emit(Token::Kind::symbol, start);
  }

  std::string_view text_;
  size_t at_;
  std::vector<size_t> open_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text) { return Lexer(text).run(); }

std::string render(const SyntaxError& error, const Source& source) {
  const std::string_view text = source.text;
  size_t line_start = std::min(start_of(text), error.offset);
  int line = 1;
  for (size_t i = line_start; i < error.offset; ++i) {
    if (!is_line_break(text[i])) continue;
    line_start = i + 1;
    if (!text.substr(i).starts_with("\r\n")) ++line;
  }
  const size_t line_end = std::min(text.find_first_of("\r\n", line_start), text.size());

  std::vector<size_t> characters;
  for (size_t i = line_start; i < line_end; ++i) {
    if (!continues_character(text[i])) characters.push_back(i);
  }
  const i64 column = std::ranges::lower_bound(characters, error.offset) - characters.begin();
  constexpr i64 shown = 200;
  const i64 first = std::clamp<i64>(column - shown / 2, 0, std::max<i64>(0, count_of(characters) - shown));
  const i64 last = std::min<i64>(first + shown, count_of(characters));
  characters.push_back(line_end);

  std::string excerpt(text.substr(characters[first], characters[last] - characters[first]));
  // Control characters would move the caret, or steer the terminal.
  std::ranges::replace_if(excerpt, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return fmt::format("{}:{}:{}: {}\n{}\n{}^", source.path, line, column + 1, error.message, excerpt,
                     std::string(column - first, ' '));
}

}  // namespace hone::lang
