#pragma once

// A model as a graph of tensor expressions. It has no operator nodes: each ONNX operator is lowered at once to
// values whose bodies are the kernel IR's own expressions, so fusion and layout changes are just substitutions of
// indices. Reshapes and transposes are read through rather than stored, and constants are folded on demand.

#include <fmt/format.h>

#include <deque>
#include <map>

#include "hone/error.h"
#include "model/lengths.h"
#include "schedule/schedule.h"

namespace hone::model {

using Shape = std::vector<i64>;
using Indices = std::vector<Index>;
using Bytes = std::shared_ptr<const std::string>;

/// Where a value came from.
struct Origin {
  std::string label;  ///< For the name of its task, such as "conv".
  std::string node;   ///< The ONNX node's name, or else that of its first output.
};

/// A tensor of a model, with the body that it would have in a kernel. Unlike there, an extent may be 0.
struct Value : Tensor {
  enum class Kind : std::uint8_t {
    plain,
    anchor,   ///< A GEMM, convolution or pool: the root of a fused kernel. Only its parts and epilogue join it.
    part,     ///< A stage that belongs in the kernel of the anchor that reads it, such as a Winograd transform.
    alias,    ///< The memory of the one value that its body reads, under another shape. Nothing computes it.
    scatter,  ///< A kernel of its own.
    step,     ///< In a recurrence, all of which is one kernel.
    past,     ///< Stands for a decoder's keys or values of earlier calls. It can only be appended to.
  };
  Kind kind = Kind::plain;
  bool is_constant = false;
  Bytes data;                          ///< Of a constant: as it was stored, or once a small one is computed.
  std::function<std::string()> fetch;  ///< Of one that is in another file,
  std::string file;                    ///< and that file.
  std::map<int, Origin> origins;       ///< In the order of the model.

  std::vector<Expr> formulas;  ///< Its elements, if they are few and depend on run-time sizes alone.

  int rank() const { return count_of(shape); }
  /// Whether a run of the model computes it, given the values that read it.
  bool is_live(const std::vector<int>& readers) const {
    return body && !is_constant && (role == Role::output || !readers.empty());
  }
};

struct Port {
  std::string name;
  Lengths lengths;
  int value = 0;
  bool is_bool = false;
  /// Of a decoder's cache, the bytes for each token. Its `value` is then just the rows that a call appends.
  i64 row_bytes = 0;
};

class ConstantFolder;

/// A whole model. A value that is not constant reads only earlier ones and constants.
class Graph {
 public:
  using Element = std::function<Expr(const Indices& at)>;
  /// `over` holds the reduced axes.
  using ReducedTerm = std::function<Expr(const Indices& at, const Indices& over)>;

  Graph();

  Value& operator[](int id) { return values_[id]; }
  const Value& operator[](int id) const { return values_[id]; }
  int size() const { return count_of(values_); }

  int add(Value value);
  template <class T>
  int constant(Type type, Shape shape, const std::vector<T>& elements) {
    const std::string bytes(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T));
    return add({{.type = type, .shape = std::move(shape)},
                Value::Kind::plain,
                true,
                std::make_shared<std::string>(bytes)});
  }
  /// A value with these elements, which is a constant unless one is a formula of run-time sizes.
  int listed(Type type, const Shape& shape, const std::vector<Expr>& formulas);
  /// These two eliminate common subexpressions: an identical definition gives the existing value.
  int define(const Lengths& shape, const Element& element);
  int reduce(Reducer reducer, const Lengths& shape, const Lengths& extents, const ReducedTerm& term,
             Value::Kind kind = Value::Kind::plain);

  /// `update` gives the subscripts and the value for each point of the ranges. See `Tensor`.
  int scatter(int base, Reducer reducer, const Lengths& ranges,
              const std::function<std::pair<std::vector<Expr>, Expr>(const Indices& over)>& update);
  /// A value whose first dimension counts the steps. `define_steps` defines it, and may read its earlier steps from
  /// the state that it is given. Any value on the way has the same first dimension.
  int recur(Type type, const Lengths& shape, const std::function<int(int state)>& define_steps);
  /// Gives a past with new rows after it, as [1, heads, positions, width]. `shape` is that of the new part. `rows`
  /// has its elements token by token, and is computed straight into the cache.
  int append(int past, int rows, const Lengths& shape);
  /// Call this after changing values in place, so that `define` does not match their old bodies.
  void forget_definitions() { defined_.clear(); }

  /// An element of a value. Views and dequantised numbers are inlined, and a constant with one element becomes a
  /// literal.
  Expr read(int id, const Indices& at);
  /// `at` indexes a shape that the value broadcasts to.
  Expr broadcast(int id, const Indices& at);
  Expr padded(int id, const Indices& at, const Expr& outside);
  /// Each subscript is an `i64`, and is clamped to its dimension.
  Expr gathered(int id, const std::vector<Expr>& subscripts);
  /// The same along one axis alone.
  Expr gathered(int id, const Indices& at, int axis, const Expr& subscript);
  int reshaped(int id, const Lengths& shape);
  int transposed(int id, const std::vector<int>& order);
  int converted(int id, Type type);

  /// The elements of a constant.
  Bytes bytes_of(int id);
  /// The same, each as a constant expression. It also gives those of a value that has formulas.
  std::vector<Expr> elements_of(int id);

  /// For each value, those that read it, of the ones that the outputs need at run time.
  std::vector<std::vector<int>> readers() const;
  /// The value whose memory it is: itself, unless it is an alias.
  int storage_of(int id) const;
  /// For messages.
  std::string text_of(const Lengths& lengths) const;
  /// Whether it must stay in memory as it is: for a gather, an alias, a scatter or a recurrence.
  bool is_table(int id, const std::vector<int>& readers) const;

  std::vector<RunTimeSize> sizes;
  bool is_for_gpu = false;
  bool factors_scales = false;  ///< Whether a product of dequantised numbers may be computed on their codes.
  bool quantizes = false;       ///< Whether a call rounds numbers to codes.
  Type cache_type = Type::f32;
  std::string warning;  ///< What its user should know about how it was read.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> caches;  ///< In the order in which they are appended to.
  Origin origin;             ///< For the values that are defined from now on.

 private:
  int alias_of(int id, const Lengths& shape);
  /// Empty unless the value is small, and depends on run-time sizes and constants alone.
  std::vector<Expr> formulas_of(const Value& value);

  std::deque<Value> values_;
  std::map<Words, int> defined_;
  std::shared_ptr<ConstantFolder> constant_folder_;
};

template <class... Args>
void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
  if (!holds) throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

Indices axes_of(const Lengths& shape, int first_id = 0);
Indices unflatten(const Index& position, const Shape& shape);
/// The distinct indices at which a tensor is loaded.
std::vector<Indices> loads_of(const Expr& expr, int tensor);
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const std::vector<int>& order) {
  return mapped(order, [&](int position) { return items.at(position); });
}

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second, const std::vector<T>& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

/// From `first` up to `last`, or to the end.
template <class T>
std::vector<T> part_of(const std::vector<T>& items, int first, int last = INT32_MAX) {
  last = std::clamp(last, 0, count_of(items));
  return {items.begin() + std::clamp(first, 0, last), items.begin() + last};
}

}  // namespace hone::model
