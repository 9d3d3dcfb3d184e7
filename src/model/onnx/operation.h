#pragma once

#include <optional>
#include <set>

#include "model/onnx/file.h"
#include "model/onnx/import.h"
#include "model/terms.h"

namespace hone::model {

class Decoder;
class Operation;

/// What the nodes of one import share.
struct ImportState {
  Graph& graph;
  std::filesystem::path path;
  i64 opset = 0;
  int lanes = 0;  ///< As for `convolve`.
  bool folds = false;
  bool nudges = false;
  Activations activations = Activations::as_allowed;
  const Decoder* decoder = nullptr;
  std::map<std::string, int> uses;
  std::set<std::string> booleans;  ///< The names of the values that are `bool` in the file, and `u8` here.
  /// For the result of a convolution: the same with each channel multiplied and added to, at no cost.
  std::map<int, std::function<int(int scale, int shift)>> rescaled;
  /// For the result of a softmax along the last axis: its exponentials, and the factor for each row of those.
  std::map<int, std::pair<int, int>> softmaxes;
  /// For a constant matrix that is dequantised in blocks: a `MatMul` with it that rounds its activations.
  std::map<int, std::function<int(Operation& product)>> products_in_integers;
  std::set<int> packed;  ///< Values of fewer than 8 bits. Each has the type of a byte, and a body that unpacks it.
};

/// One node, as its operator's lowering sees it. The methods throw InputError if the node is malformed.
class Operation {
 public:
  /// An input that is left out is -1.
  Operation(ImportState& shared, onnx::NodeProto& node, std::vector<int> given)
      : state(shared), graph(shared.graph), inputs(std::move(given)), node_(node) {}

  bool has(int input) const { return input < count_of(inputs) && inputs[input] >= 0; }
  int input(int position) const;
  Lengths lengths(int position = 0) const { return graph[input(position)].lengths(); }
  /// For an input that can have no range.
  const Shape& shape(int position = 0) const;
  int rank(int position = 0) const { return graph[input(position)].rank(); }
  Type type(int position = 0) const { return graph[input(position)].type; }
  bool is_only_reader(int position) const { return state.uses[node_.input(position)] == 1; }
  const std::string& input_name(int position) const { return node_.input(position); }
  int output_count() const { return node_.output_size(); }
  bool wants(int output) const { return output < output_count() && !node_.output(output).empty(); }

  onnx::AttributeProto* attribute(std::string_view name);
  i64 integer(std::string_view name, i64 otherwise);
  double real(std::string_view name, double otherwise);
  /// One of `known`, the first of which is the default. Here and below, an empty attribute counts as absent.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> known);
  Shape integers(std::string_view name, Shape otherwise = {});
  std::vector<float> reals(std::string_view name);
  /// An input that has to be known before the model runs, since it decides a shape.
  std::vector<double> known_reals(int position);
  Shape known_integers(int position);
  /// The same, where it may be a formula of run-time sizes.
  Lengths known_lengths(int position);
  /// An attribute that later opsets made an input.
  std::optional<Shape> list(std::string_view name, int position);
  Lengths list_of_lengths(std::string_view name, int position);
  /// Negative ones count from the end.
  static int axis(i64 value, int rank);
  static std::vector<int> axes(const Shape& values, int rank);
  /// A misread attribute would change the result silently, so one that was never asked for is refused.
  void refuse_unread_attributes() const;

  ImportState& state;
  Graph& graph;
  std::vector<int> inputs;
  std::optional<Type> half;  ///< The 16-bit type that the file gives the operands, which are here as `f32`.

 private:
  std::vector<Expr> known(int position);

  onnx::NodeProto& node_;
  std::set<std::string, std::less<>> read_;
};

Lengths broadcast_shape(const Graph& graph, const Lengths& a, const Lengths& b);
/// A formula of the elements of some values, which are broadcast to each other.
int combine(Graph& graph, const std::vector<int>& ids,
            const std::function<Expr(const std::vector<Expr>&)>& formula);

/// Each gives the values of its outputs.
using Results = std::vector<int>;
using Lowering = std::function<Results(Operation&)>;
using Lowerings = std::map<std::string, Lowering, std::less<>>;
Lowerings elementwise_operators();
Lowerings shape_operators();
Lowerings indexing_operators();
Lowerings reduction_operators();
Lowerings product_operators();
Lowerings window_operators();
Lowerings resize_operators();
Lowerings norm_operators();
Lowerings trigonometric_operators();
Lowerings scatter_operators();
Lowerings recurrent_operators();
Lowerings attention_operators();
Lowerings grouped_attention_operators();
Lowerings sampling_operators();
Lowerings loss_operators();
Lowerings ml_operators();
Lowerings eight_bit_operators();
Lowerings block_operators();
/// Whether a `MatMulNBits` rounds its first input to bytes.
bool rounds_activations(Operation& product);

}  // namespace hone::model
