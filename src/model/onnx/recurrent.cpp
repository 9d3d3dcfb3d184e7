#include "model/onnx/formulas.h"

/// RNN, GRU and LSTM. The products with the inputs are one GEMM for all steps, and the rest is a recurrence.
namespace hone::model {
namespace {

enum class Cell : std::uint8_t { simple, gru, lstm };

/// One direction of a layer. The values that it defines start with the step, the sequence, and then the gate or
/// unit.
class Direction {
 public:
  Direction(Operation& op, Cell cell, int number, bool is_reverse)
      : op_(op),
        graph_(op.graph),
        cell_(cell),
        number_(number),
        is_reverse_(is_reverse),
        is_batch_first_(op.integer("layout", 0) != 0),
        gates_(cell == Cell::lstm  ? 4
               : cell == Cell::gru ? 3
                                   : 1),
        steps_(op.lengths()[is_batch_first_ ? 1 : 0]),
        batch_(op.lengths()[is_batch_first_ ? 0 : 1]),
        units_(op.shape(2)[2]),
        clip_(op.real("clip", 0)) {
    const i64 directions = op.shape(1)[0];
    const auto has_shape = [&](int input, const Lengths& shape) {
      return !op.has(input) || same_lengths(op.lengths(input), shape);
    };
    const Lengths state =
        is_batch_first_ ? Lengths{batch_, directions, units_} : Lengths{directions, batch_, units_};
    require(op.integer("hidden_size", units_) == units_ &&
                has_shape(1, {directions, gates_ * units_, op.lengths()[2]}) &&
                has_shape(2, {directions, gates_ * units_, units_}) &&
                has_shape(3, {directions, 2 * gates_ * units_}) && has_shape(4, {batch_}) && has_shape(5, state) &&
                has_shape(6, state) && has_shape(7, {directions, 3 * units_}),
            "the shapes of its inputs do not fit each other");
    const int products = graph_.reduce(
        Reducer::sum, {steps_, batch_, gates_ * units_}, {op.lengths()[2]},
        [&](const Indices& at, const Indices& over) {
          return graph_.read(op.input(0), {at[is_batch_first_ ? 1 : 0], at[is_batch_first_ ? 0 : 1], over[0]}) *
                 graph_.read(op.input(1), {number_, at[2], over[0]});
        },
        Value::Kind::anchor);
    given_ = graph_.define(graph_[products].lengths(),
                           [&](const Indices& at) { return graph_.read(products, at) + bias(0, at[2]); });
    result_ = graph_.recur(op.type(), {steps_, cell == Cell::lstm ? 2 : 1, batch_, units_},
                           [&](int earlier) { return define_steps(earlier); });
  }

  /// `part` is 0 for the output, and 1 for an LSTM's cell.
  Expr last(int part, const Index& sequence, const Index& unit) const {
    return graph_.read(result_, {steps_ - 1, part, sequence, unit});
  }
  Expr output(const Index& time, const Index& sequence, const Index& unit) const {
    const Index step = time_of(time);
    return while_it_lasts({step, sequence}, graph_.read(result_, {step, 0, sequence, unit}),
                          make_integer(op_.type(), 0));
  }
  Lengths lengths() const { return {steps_, batch_, units_}; }

 private:
  Index time_of(const Index& step) const { return is_reverse_ ? steps_ - 1 - step : step; }

  Expr bias(int side, const Index& row) const {
    return op_.has(3) ? graph_.read(op_.input(3), {number_, row + side * gates_ * units_})
                      : make_integer(op_.type(), 0);
  }

  Expr while_it_lasts(const Indices& at, const Expr& value, const Expr& otherwise) const {
    if (!op_.has(4)) return value;
    return select(less(make_cast(op_.type(4), make_index(time_of(at[0]))), graph_.read(op_.input(4), {at[1]})),
                  value, otherwise);
  }

  /// `nth` counts the activations of a direction.
  Expr activated(int nth, Expr x, bool is_clipped = true) const {
    const int each = cell_ == Cell::lstm ? 3 : cell_ == Cell::gru ? 2 : 1;
    const onnx::AttributeProto* names = op_.attribute("activations");
    const int position = number_ * each + nth;
    const std::string name = names && position < names->strings_size() ? names->strings(position)
                             : nth == 0 && each > 1                    ? "Sigmoid"
                                                                       : "Tanh";
    if (clip_ > 0 && is_clipped) x = clamped(x, -clip_, clip_);
    if (name == "Relu") return applied(Op::maximum, x, 0);
    if (name != "Sigmoid" && name != "Tanh") throw Unsupported("with the activation " + printable(name));
    return applied(name == "Tanh" ? Op::tanh : Op::sigmoid, x);
  }

  int previous(int earlier, int part) const {
    return graph_.define(lengths(), [&](const Indices& at) {
      const Expr initial = !op_.has(5 + part)
                               ? make_integer(op_.type(), 0)
                               : graph_.read(op_.input(5 + part), is_batch_first_ ? Indices{at[1], number_, at[2]}
                                                                                  : Indices{number_, at[1], at[2]});
      return graph_.padded(earlier, {at[0] - 1, part, at[1], at[2]}, initial);
    });
  }

  /// Gives a way to read the products of a value with the recurrent weights of some gates, with their biases.
  auto recurrent_products(int hidden, i64 first_gate, i64 count) const {
    const int products = graph_.reduce(
        Reducer::sum, {steps_, batch_, count, units_}, {units_},
        [&](const Indices& at, const Indices& over) {
          return graph_.read(hidden, {at[0], at[1], over[0]}) *
                 graph_.read(op_.input(2), {number_, (at[2] + first_gate) * units_ + at[3], over[0]});
        },
        Value::Kind::anchor);
    return [=, this](const Indices& at, i64 gate) {
      return graph_.read(products, {at[0], at[1], gate - first_gate, at[2]}) + bias(1, at[2] + gate * units_);
    };
  }

  Expr given(const Indices& at, i64 gate) const {
    return graph_.read(given_, {time_of(at[0]), at[1], at[2] + gate * units_});
  }

  int define_steps(int earlier) const {
    const int hidden = previous(earlier, 0);
    if (cell_ == Cell::lstm) return lstm_steps(hidden, previous(earlier, 1));
    const Graph::Element next =
        cell_ == Cell::gru ? gru_step(hidden)
                           : Graph::Element([this, fed = recurrent_products(hidden, 0, 1)](const Indices& at) {
                               return activated(0, given(at, 0) + fed(at, 0));
                             });
    return graph_.define({steps_, 1, batch_, units_}, [&](const Indices& whole) {
      const Indices at{whole[0], whole[2], whole[3]};
      return while_it_lasts(at, next(at), graph_.read(hidden, at));
    });
  }

  /// Its gates are update, reset and candidate.
  Graph::Element gru_step(int hidden) const {
    const bool resets_last = op_.integer("linear_before_reset", 0) != 0;
    const auto fed = recurrent_products(hidden, 0, resets_last ? 3 : 2);
    const auto gate = [=, this](const Indices& at, i64 which) {
      return activated(0, given(at, which) + fed(at, which));
    };
    const auto reset = [&](const Indices& at) { return gate(at, 1) * graph_.read(hidden, at); };
    const auto fed_last = resets_last ? fed : recurrent_products(graph_.define(lengths(), reset), 2, 1);
    return [=, this](const Indices& at) {
      const Expr candidate =
          activated(1, given(at, 2) + (resets_last ? gate(at, 1) * fed_last(at, 2) : fed_last(at, 2)));
      const Expr update = gate(at, 0);
      return (1 - update) * candidate + update * graph_.read(hidden, at);
    };
  }

  /// Its gates are input, output, forget and candidate.
  int lstm_steps(int hidden, int memory) const {
    const bool is_coupled = op_.integer("input_forget", 0) != 0;
    const auto fed = recurrent_products(hidden, 0, gates_);
    const auto gate = [&](const Indices& at, i64 which, const Expr& cell) {
      const Expr sum = given(at, which) + fed(at, which);
      return activated(
          0, op_.has(7) ? sum + graph_.read(op_.input(7), {number_, at[2] + which * units_}) * cell : sum);
    };
    const int cells = graph_.define(lengths(), [&](const Indices& at) {
      const Expr before = graph_.read(memory, at);
      const Expr admitted = gate(at, 0, before);
      const Expr kept = is_coupled ? 1 - admitted : gate(at, 2, before);
      return while_it_lasts(at, kept * before + admitted * activated(1, given(at, 3) + fed(at, 3)), before);
    });
    return graph_.define({steps_, 2, batch_, units_}, [&](const Indices& whole) {
      const Indices at{whole[0], whole[2], whole[3]};
      const Expr cell = graph_.read(cells, at);
      return make_guarded(
          {{whole[1] - 1}}, cell,
          while_it_lasts(at, gate(at, 1, cell) * activated(2, cell, false), graph_.read(hidden, at)));
    });
  }

  Operation& op_;
  Graph& graph_;
  Cell cell_;
  int number_;
  bool is_reverse_;
  bool is_batch_first_;
  i64 gates_;
  Index steps_;
  Index batch_;
  i64 units_;
  double clip_;
  int given_ = -1;
  int result_ = -1;
};

Lowering recurrent_layer(Cell cell) {
  return [=](Operation& op) -> Results {
    const std::string way = op.choice("direction", {"forward", "reverse", "bidirectional"});
    const int count = way == "bidirectional" ? 2 : 1;
    require(is_float(op.type()) && op.rank(0) == 3 && op.rank(1) == 3 && op.rank(2) == 3 && op.shape(1)[0] == count,
            "it needs floats of rank 3, and weights for each direction");
    require(op.graph[op.input(0)].elements() > 0 && op.graph[op.input(2)].elements() > 0,
            "it has no steps, sequences or units");
    std::array<std::vector<int>, 3> parts;
    for (int number = 0; number < count; ++number) {
      const Direction direction(op, cell, number, way == "reverse" || number == 1);
      const Lengths shape = direction.lengths();
      parts[0].push_back(op.graph.define({shape[0], 1, shape[1], shape[2]},
                                         [&](const Indices& at) { return direction.output(at[0], at[2], at[3]); }));
      for (int part = 0; part < (cell == Cell::lstm ? 2 : 1); ++part)
        parts[1 + part].push_back(op.graph.define(
            {1, shape[1], shape[2]}, [&](const Indices& at) { return direction.last(part, at[1], at[2]); }));
    }
    Results results;
    for (const std::vector<int>& each : parts) {
      if (each.empty()) break;
      const int all = concatenate(op.graph, each, results.empty() ? 1 : 0);
      results.push_back(
          op.integer("layout", 0) == 0
              ? all
              : op.graph.transposed(all, results.empty() ? std::vector{2, 0, 1, 3} : std::vector{1, 0, 2}));
    }
    return results;
  };
}

}  // namespace

Lowerings recurrent_operators() {
  return {{"GRU", recurrent_layer(Cell::gru)},
          {"LSTM", recurrent_layer(Cell::lstm)},
          {"RNN", recurrent_layer(Cell::simple)}};
}

}  // namespace hone::model
