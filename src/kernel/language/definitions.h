#pragma once

#include "kernel/language/expression_parser.h"

/// Turns parsed statements into tensors. Some forms take more than one, and the others then have names with a dot.
/// All of these throw SyntaxError.
namespace hone::lang {

class Definitions {
 public:
  explicit Definitions(Scope& scope) : scope_(scope) {}

  /// Makes the tensor the one that goes by that name.
  void add(const Token& name, Tensor tensor);
  /// Gives the tensor the scope's axes, and a body from the term. The ranges that have ends become guards, or a
  /// scan.
  void define(const Token& name, Tensor tensor, const Expr& term);
  /// The same for `argmax` or `argmin`, where the tensor's reducer is that extremum.
  void define_position(const Token& name, Tensor tensor, const Expr& term);
  void scatter(const Token& name, Reducer reducer, const Expr& place, const Expr& value);

  /// Opens a recurrence, or joins the one that is open. It closes when all its states have been defined.
  void add_state(const Token& name, Tensor state);
  bool awaits_definition(std::string_view name) const;
  void require_all_complete(size_t offset) const;

 private:
  int append(const Token& name, Tensor tensor);
  Expr within_ranges(const Expr& term, const Expr& otherwise) const;
  std::optional<Expr> as_scan(const Token& name, const Tensor& tensor, const Expr& term);
  void join_recurrence(const Token& name, Tensor& tensor) const;

  Scope& scope_;
  int recurrence_ = -1;
  int undefined_states_ = 0;
};

}  // namespace hone::lang
