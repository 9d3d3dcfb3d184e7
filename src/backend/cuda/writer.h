#pragma once

#include <map>
#include <set>

#include "backend/c/printer.h"

namespace hone::cuda {

/// Writes the body of one CUDA kernel. Indices stay symbolic until they are written, so they simplify on the way.
class Writer : public Printer {
 public:
  using Body = std::function<void(const Index&)>;

  static constexpr i64 fully = INT64_MAX;

  explicit Writer(const LoopTree& tree);

  void block(const std::string& head, const std::function<void()>& body) override;
  void loop(const std::string& name, const Index& length, i64 unroll, const Body& body);
  /// Gives `body` the number of the block, or of each block that this one takes.
  void for_blocks(const Launch& launch, const Body& body);
  /// The statement that ends a thread's work on a block.
  static std::string_view leave_block(const Launch& launch) {
    return launch.blocks_of_a_call.is_constant() ? "return" : "continue";
  }
  void unrolled(const std::string& name, i64 extent, const Body& body) { loop(name, extent, fully, body); }
  /// Names a value that lies in [0, extent).
  Index define(const std::string& name, const std::string& value, i64 extent);
  Index define(const std::string& name, const Index& value) {
    return define(name, text(value), value.bounds().high + 1);
  }
  /// These two also divide by a formula of run-time sizes, of which they then name the result.
  Index quotient(const Index& dividend, const Index& divisor);
  Index remainder(const Index& dividend, const Index& divisor);
  std::string unique(const std::string& name);

  std::string buffer(int id) const override;
  /// A pointer to a buffer's element. The parts of its position that a loop leaves alone, that it changes, and that
  /// unrolling makes constant are added one by one, so that the compiler can hoist the first and fold the last.
  std::string pointer(int id, const Index& position) const;
  std::string pointer(const Node& load) const { return pointer(load.tensor, tree_.address_of(load)); }
  /// Names the thread's number in its block.
  Index define_thread(const Launch& launch);

  /// A variable for the lanes of a vector, to be bound by one of the next two.
  Var lanes(i64 count) { return variable("lane", count); }
  /// Loads whole vectors where it can, and then has `use` write a statement for the value of each lane.
  void for_lanes(const Var& lane, const Expr& value, const std::string& sum,
                 const std::function<void(const std::string&)>& use);
  /// Stores the lanes for which the conditions hold.
  void store(const Var& lane, const Expr& place, const Expr& value, const std::string& sum,
             const Conditions& conditions);

  void for_each(const Var& lane, const std::function<void()>& body) { loop_over(lane, fully, body); }

  /// A value whose loads have been written, and whose arithmetic has not.
  struct Fetched {
    struct Load {
      const Node* node;
      std::string name;
      i64 length;
    };

    Expr value;
    Var lane;
    std::vector<Load> loads;
  };
  /// Loads words as they lie in memory, or zeros where a guard fails. Nothing waits for them until `unpack`, which
  /// has to come in the same scope.
  Fetched fetch(const Var& lane, const Expr& value);
  /// Gives the text of a lane's value.
  std::string unpack(const Fetched& fetched);

 private:
  using LoadVisitor =
      std::function<void(const Node& load, i64 length, const std::string& address, const std::string& test)>;

  Var variable(const std::string& name, i64 extent);
  void loop_over(const Var& var, i64 unroll, const std::function<void()>& body);
  std::string variable_name(VarId id) const override;
  std::string element(const Node& load) const override;
  /// Visits the loads that can be made for all lanes at once, each with the test that guards it.
  void for_runs(const Expr& expr, const Var& lane, Conditions around, const LoadVisitor& visit);
  void name_elements(const Node& load, const std::string& pack, i64 length, const Var& lane);

  std::vector<std::string> variables_;
  std::map<VarId, bool> is_unrolled_;  ///< For each loop's variable.
  std::set<std::string> names_in_scope_;
  std::map<const Node*, std::string> packed_;
};

/// Letters, digits and underscores only.
std::string identifier(std::string name);

}  // namespace hone::cuda
