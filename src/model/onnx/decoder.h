#pragma once

#include "model/onnx/dimensions.h"

/// A decoder is a language model that takes the keys and values of earlier tokens as inputs. Imported for a
/// context, it becomes a function of some new tokens alone, which appends to its caches and gives the last token's
/// logits.
namespace hone::model {

class Decoder {
 public:
  /// A call takes up to `chunk` tokens. This adds the run-time sizes to the graph.
  Decoder(Graph& graph, i64 context, i64 chunk);

  /// The value that stands for an input of the file.
  int add_input(const onnx::ValueInfoProto& input, Dimensions& dimensions);
  /// Gives the `f32` logits of the last token, and makes the caches ports.
  int finish(int logits);

  /// Whether a formula of the sizes is at least 0 in every call. The ranges alone allow calls past the context.
  bool is_never_negative(const Index& length) const;

  const Index past;    ///< How many tokens came before a call,
  const Index tokens;  ///< and how many it has.
  const i64 context;

 private:
  int last_row(int id, int dim, bool stops);

  Graph& graph_;
  std::map<std::pair<int, int>, int> last_rows_;  ///< By value and dimension, so that a shared one is visited once.
};

/// Whether something keeps each token of a call from seeing later ones. A model that was exported for one token at
/// a time may have nothing.
bool has_causal_mask(const Graph& graph);

}  // namespace hone::model
