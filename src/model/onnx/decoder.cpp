#include "model/onnx/decoder.h"

#include <bit>

#include "kernel/model_spec.h"

namespace hone::model {
namespace {

Index add_size(Graph& graph, const char* name, i64 most) {
  if (most == 1) return 1;
  graph.sizes.push_back({name, {1, most}});
  return size_variable(count_of(graph.sizes) - 1, {1, most});
}

/// What an expression changes with.
struct Dependence {
  bool on_data = false;
  u64 axes = 0;
};

class MaskFinder {
 public:
  explicit MaskFinder(const Graph& graph) : graph_(graph) {}

  bool run() {
    const std::vector<std::vector<int>> readers = graph_.readers();
    for (int id = 0; id < graph_.size(); ++id) {
      const Value& value = graph_[id];
      varying_ = 0;
      for (size_t axis = 0; axis < value.axes.size(); ++axis)
        varying_ |= value.axes[axis].varying_length ? u64{1} << axis : 0;
      const bool is_computed = value.is_live(readers[id]) && value.kind != Value::Kind::alias;
      known_.push_back(is_computed ? visit(value.body) : Dependence{!value.is_constant, ~u64{0}});
    }
    return found_;
  }

 private:
  static u64 axes_in(const Index& index) {
    u64 axes = 0;
    index.for_each_var([&](const Var& var) { axes |= var.is_size() ? 0 : u64{1} << var.id; });
    return axes;
  }

  /// A mask does not depend on the tokens, but changes both from query to query and from key to key.
  void note(Dependence each) { found_ = found_ || (!each.on_data && std::popcount(each.axes & varying_) > 1); }

  Dependence visit(const Expr& expr) {
    const bool is_known = is_read(*expr) && expr->tensor < count_of(known_);
    const Dependence source = is_known ? known_[expr->tensor] : Dependence{is_read(*expr), ~u64{0}};
    Dependence own{source.on_data};
    for (size_t dim = 0; dim < expr->indices.size(); ++dim)
      own.axes |= (source.axes >> dim & 1) != 0 ? axes_in(expr->indices[dim]) : 0;
    for (const Condition& condition : expr->conditions) {
      note({false, axes_in(condition.value)});
      own.axes |= axes_in(condition.value);
    }
    for (const Expr& arg : expr->args) {
      const Dependence below = visit(arg);
      own = {own.on_data || below.on_data, own.axes | below.axes};
    }
    note(own);
    return own;
  }

  const Graph& graph_;
  std::vector<Dependence> known_;
  u64 varying_ = 0;
  bool found_ = false;
};

}  // namespace

// A range starts at 1, so the first size is the position of a call's first token, counted from there.
Decoder::Decoder(Graph& graph, i64 most_tokens, i64 chunk)
    : past(add_size(graph, decoder_position, most_tokens) - 1),
      tokens(add_size(graph, decoder_tokens, chunk)),
      context(most_tokens),
      graph_(graph) {}

int Decoder::add_input(const onnx::ValueInfoProto& input, Dimensions& dimensions) {
  const std::string& name = input.name();
  const auto& tensor = input.type().tensor_type();
  const Type type = type_of(tensor.elem_type());
  const int rank = tensor.shape().dim_size();
  const auto list = [&](const Index& length, const std::function<Expr(const Index&)>& element) {
    require(rank == 1 || rank == 2, "it has rank {}, where a decoder's has 1 or 2", rank);
    const auto& declared = tensor.shape().dim(rank - 1);
    require(declared.dim_value() <= 0 || length == Index(declared.dim_value()), "its length is fixed at {}",
            declared.dim_value());
    return graph_.define(joined(Lengths(rank - 1, 1), {length}),
                         [&](const Indices& at) { return make_cast(type, element(at.back())); });
  };
  if (name == "input_ids") {
    Value given{{.type = Type::i64}};
    given.set_lengths({tokens});
    const int id = graph_.add(std::move(given));
    graph_.inputs.insert(graph_.inputs.begin(), {"tokens", {tokens}, id});
    return list(tokens, [&](const Index& at) { return graph_.read(id, {at}); });
  }
  if (name == "attention_mask") return list(past + tokens, [](const Index&) { return make_length(1); });
  if (name == "position_ids" || name == "cache_position")
    return list(tokens, [&](const Index& at) { return make_index(past + at); });
  if (name == "use_cache_branch") return graph_.constant<std::uint8_t>(Type::u8, Shape(rank, 1), {1});
  require(
      name.starts_with("past") && rank == 4 && is_float(type),
      "with --context, an input is input_ids, attention_mask, position_ids, cache_position, use_cache_branch, or "
      "a past of [batch, heads, positions, width]");
  // GroupQueryAttention says how many heads there are and how wide, so its files need not.
  Value placeholder{{.type = Type::f32}, Value::Kind::past};
  placeholder.set_lengths(
      {1, dimensions.length_if_set(input, 1).value_or(1), past, dimensions.length_if_set(input, 3).value_or(1)});
  return graph_.add(std::move(placeholder));
}

/// The value for the last token alone. So is what it reads, back to the first product and that one's operands.
int Decoder::last_row(int id, int dim, bool stops) {
  if (const auto known = last_rows_.find({id, dim}); known != last_rows_.end()) return known->second;
  const Value& value = graph_[id];
  const Index last = tokens - 1;
  Lengths shape = value.lengths();
  shape[dim] = 1;
  if (stops || !value.body ||
      (value.kind != Value::Kind::plain && value.kind != Value::Kind::anchor && value.kind != Value::Kind::part)) {
    return graph_.define(shape, [&](Indices at) {
      at[dim] = last;
      return make_load(value.type, id, std::move(at));
    });
  }
  const auto term = [&](Indices at, const Indices& over) {
    at[dim] = last;
    return rewrite(substitute(value.body, joined(at, over)), [&](const Expr& node) -> Expr {
      const auto row = std::ranges::find(node->indices, last);
      if (node->kind != Node::Kind::load || row == node->indices.end()) return nullptr;
      const auto along = static_cast<int>(row - node->indices.begin());
      const Value& source = graph_[node->tensor];
      if (source.lengths()[along] != tokens) return nullptr;
      Indices own = node->indices;
      own[along] = 0;
      const bool ends_here = value.kind != Value::Kind::plain && source.kind != Value::Kind::part;
      return make_load(node->type, last_row(node->tensor, along, ends_here), std::move(own));
    });
  };
  if (!value.origins.empty()) graph_.origin = value.origins.begin()->second;
  return last_rows_[{id, dim}] = graph_.reduce(
             value.reducer, shape, mapped(part_of(value.axes, value.rank()), &Axis::length), term, value.kind);
}

int Decoder::finish(int logits) {
  require(!graph_.inputs.empty() && graph_.inputs[0].name == "tokens" && !graph_.caches.empty(),
          "--context is for a decoder, which has the input input_ids and appends to a past; this is none");
  const Lengths shape = graph_[logits].lengths();
  require(shape.size() == 3 && shape[0] == Index(1) && (shape[1] == tokens || shape[1] == Index(1)) &&
              shape[2].is_constant(),
          "its logits are of [{}], and not of [batch, positions, words]", graph_.text_of(shape));
  if (shape[1] != Index(1)) logits = last_row(logits, 1, false);
  graph_.inputs.insert(graph_.inputs.begin() + 1, graph_.caches.begin(), graph_.caches.end());
  return graph_.converted(logits, Type::f32);
}

// An affine formula is extreme at a corner.
bool Decoder::is_never_negative(const Index& length) const {
  const i64 chunk = extent_of(tokens);
  const auto holds_at = [&](i64 position, i64 count) { return value_at(length, SizeValues{position, count}) >= 0; };
  const auto is_plain = [](const Index::Term& term) { return !term.dividend; };
  return std::ranges::all_of(length.terms(), is_plain) && holds_at(1, 1) && holds_at(1, chunk) &&
         holds_at(context, 1) && holds_at(context - chunk + 1, chunk);
}

bool has_causal_mask(const Graph& graph) { return MaskFinder(graph).run(); }

}  // namespace hone::model
