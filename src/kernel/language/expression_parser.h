#pragma once

#include <map>

#include "kernel/ir/kernel.h"
#include "kernel/language/lexer.h"
#include "kernel/language/typing.h"

namespace hone::lang {

class TokenStream {
 public:
  explicit TokenStream(std::string_view text) : tokens_(tokenize(text)) {}

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  /// Throws "expected <wanted> but found <the next token>".
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

 private:
  std::vector<Token> tokens_;
  size_t at_ = 0;
};

/// The names that are defined at some point of a file.
struct Scope {
  std::map<std::string, Index, std::less<>> sizes;
  std::map<std::string, Value, std::less<>> constants;
  std::vector<RunTimeSize> run_time_sizes;
  std::map<std::string, int, std::less<>> tensor_ids;
  std::vector<Tensor> tensors;
  std::vector<Axis> axes;
  /// For the axes whose ranges end at something that depends on earlier ones, that end.
  std::map<VarId, Index> ends;

  bool defines(std::string_view name) const;
  Var variable(VarId axis) const { return axes[axis].variable(axis); }
};

/// Parses the expressions of one statement, and holds them to its limits.
class ExpressionParser {
 public:
  ExpressionParser(TokenStream& tokens, const Scope& scope) : tokens_(tokens), scope_(scope) {}

  Value expression();
  /// An expression without comparisons or logic.
  Value arithmetic();
  /// The reduction that starts at the next token, if one does.
  Reducer reduction_ahead() const;
  /// If `argmax` or `argmin` starts at the next token, the extremum whose position it finds.
  Reducer position_ahead() const;
  /// An element of the tensor that the next token names, whose subscripts may be any integers.
  Expr gathered_element(bool is_written);

 private:
  class Nesting;
  using Operators = std::initializer_list<std::pair<std::string_view, Op>>;

  Value chain(Operators operators, Value (ExpressionParser::*operand)());
  Value conjunction();
  Value negation();
  Value comparison();
  Value bits_or();
  Value bits_xor();
  Value bits_and();
  Value shift();
  Value product();
  Value signed_factor();
  Value factor();
  Value number(const Token& token);
  Value named(const Token& name);
  Value call(const Token& name);
  Value padded_read(const Token& name);
  Value gathered_read(const Token& name);
  /// What stands between the brackets after a tensor's name.
  std::vector<Value> subscripts(const Token& name, const Tensor& tensor);
  /// Reads outside the tensor are refused, unless `inside` is given: it gains the conditions for being inside.
  Expr read(const Token& name, std::vector<Condition>* inside);

  TokenStream& tokens_;
  const Scope& scope_;
  int depth_ = 0;
  int terms_ = 0;
};

}  // namespace hone::lang
