#pragma once

#include <fmt/format.h>

#include "schedule/loop_tree.h"

namespace hone {

/// How C and CUDA C++ differ in writing an expression. Each text is a format for its operands.
struct Dialect {
  std::string_view conversion;       ///< A type, and a value.
  std::string_view half_constant;    ///< A type, and its bits.
  std::string_view quotient;         ///< A divisor, and a dividend that is not negative.
  std::string_view remainder;        ///< Likewise.
  std::string_view float_from_bits;  ///< The bits of an f32.
  std::string_view rounded_product;  ///< `f` or `d` for f32 or f64, and the two factors.
  bool select_promotes = false;  ///< C makes an `int` of a narrower choice, and helpers go by their operand's type.
};

/// Writes indices and expressions in a language of the C family. The text calls helpers such as `smaller` and
/// `from_f16`, which the prelude of each language defines. A half float is held as its bits, and widened to an f32
/// for each operation.
class Printer {
 public:
  using Conditions = std::vector<Condition>;

  Printer(const LoopTree& tree, const Dialect& dialect) : tree_(tree), dialect_(dialect) {}
  virtual ~Printer() = default;

  std::string text(const Index& index) const;
  std::string text(const Conditions& conditions) const;
  /// `sum` stands for the accumulator.
  std::string text(const Expr& expr, const std::string& sum = "") const;
  std::string address(const Node& load) const { return text(tree_.address_of(load)); }
  /// `type` is that of the operands.
  std::string operation(Op op, Type type, const std::string& a, const std::string& b = "",
                        const std::string& c = "") const;
  std::string cast(Type from, Type to, const std::string& value) const;
  virtual std::string buffer(int id) const = 0;
  static std::string size_name(int position) {
    return size_id(position) == step_id ? "step" : fmt::format("size{}", position);
  }

  // The code is collected line by line.
  const std::string& code() const { return code_; }
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    code_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  virtual void block(const std::string& head, const std::function<void()>& body);
  void when(const Conditions& conditions, const std::function<void()>& body);

 protected:
  virtual std::string variable_name(VarId id) const = 0;
  virtual std::string element(const Node& load) const {
    return fmt::format("{}[{}]", buffer(load.tensor), address(load));
  }

  const LoopTree& tree_;
  size_t depth_ = 0;

 private:
  std::string converted(Type type, const std::string& value) const;
  std::string atom(const Index::Term& term) const;
  std::string constant(const Node& node) const;
  std::string word(const Node& node) const;
  std::string dot(const Node& node, const std::array<std::string, 2>& words) const;

  Dialect dialect_;
  std::string code_;
};

}  // namespace hone
