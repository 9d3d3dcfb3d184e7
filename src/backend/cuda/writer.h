#pragma once

#include <fmt/format.h>

#include <map>
#include <set>

#include "schedule/loop_tree.h"

namespace hone::cuda {

/// Writes the body of one CUDA kernel. Indices stay symbolic until they are written, so they simplify on the way.
class Writer {
 public:
  using Body = std::function<void(const Index&)>;
  using Conditions = std::vector<Condition>;
  static constexpr i64 fully = INT64_MAX;

  explicit Writer(const LoopTree& tree) : tree_(tree) {}
  const std::string& code() const { return code_; }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    code_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  void block(const std::string& head, const std::function<void()>& body);
  void when(const Conditions& conditions, const std::function<void()>& body);
  void loop(const std::string& name, i64 extent, i64 unroll, const Body& body);
  void unrolled(const std::string& name, i64 extent, const Body& body) { loop(name, extent, fully, body); }
  /// Names a value that lies in [0, extent).
  Index define(const std::string& name, const std::string& value, i64 extent);
  Index define(const std::string& name, const Index& value) {
    return define(name, text(value), value.bounds().high + 1);
  }
  std::string unique(const std::string& name);

  std::string buffer(int id) const;
  std::string address(const Node& load) const { return text(tree_.address_of(load)); }
  std::string text(const Index& index) const;
  std::string text(const Conditions& conditions) const;
  /// `sum` stands for the accumulator.
  std::string text(const Expr& expr, const std::string& sum = "") const;

  /// A variable for the lanes of a vector, to be bound by one of the next two.
  Var lanes(i64 count) { return variable("lane", count); }
  /// Loads whole vectors where it can, and then has `use` write a statement for the value of each lane.
  void for_lanes(Var lane, const Expr& value, const std::string& sum,
                 const std::function<void(const std::string&)>& use);
  /// Stores the lanes for which the conditions hold.
  void store(Var lane, const Expr& place, const Expr& value, const std::string& sum, const Conditions& conditions);

 private:
  Var variable(const std::string& name, i64 extent);
  void loop_over(Var var, i64 unroll, const std::function<void()>& body);
  std::string atom_text(const Index::Term& term) const;
  void load_packs(const Expr& expr, Var lane, Conditions around, std::map<std::string, std::string>& loaded);

  const LoopTree& tree_;
  std::string code_;
  size_t depth_ = 1;
  std::vector<std::string> variables_;
  std::set<std::string> names_in_scope_;
  std::map<const Node*, std::string> packed_;
};

/// Letters, digits and underscores only.
std::string identifier(std::string name);

}  // namespace hone::cuda
