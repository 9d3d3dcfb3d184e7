#include "model/onnx/import.h"

#include <fmt/ranges.h>

#include "model/onnx/decoder.h"
#include "model/onnx/discrete_steps.h"
#include "model/onnx/functions.h"
#include "model/onnx/halves.h"
#include "model/onnx/quantization.h"

namespace hone::model {
namespace {

constexpr i64 newest_opset = 29;
constexpr i64 longest_context = 1 << 20;
/// So many tokens amortise the unpacking of a weight, and their activations still fit in the second cache.
constexpr i64 longest_chunk = 128;
/// Stands for the result of a node that could not be imported, so that the nodes after it are still looked at.
constexpr int unknown = -2;

Lowerings all_lowerings() {
  Lowerings all;
  for (auto* table :
       {elementwise_operators, shape_operators, indexing_operators, reduction_operators, norm_operators,
        product_operators, window_operators, resize_operators, trigonometric_operators, scatter_operators,
        recurrent_operators, attention_operators, grouped_attention_operators, sampling_operators, loss_operators,
        ml_operators, eight_bit_operators, block_operators})
    all.merge(table());
  return all;
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

const std::string& name_of_node(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

bool is_bool(const onnx::ValueInfoProto& port) {
  return port.type().tensor_type().elem_type() == onnx::TensorProto::BOOL;
}

/// Whether a node's results are truth values, if they are bytes.
bool gives_booleans(const onnx::NodeProto& node, const std::set<std::string>& booleans) {
  static const std::set<std::string> tests{"Equal", "Greater", "GreaterOrEqual", "IsInf",
                                           "IsNaN", "Less",    "LessOrEqual"};
  for (const onnx::AttributeProto& each : node.attribute()) {
    if (each.name() == "to") return each.i() == onnx::TensorProto::BOOL;
    if (each.has_t()) return each.t().data_type() == onnx::TensorProto::BOOL;
  }
  const int leading = node.op_type() == "Where" || node.op_type() == "CastLike" ? 1 : 0;
  return tests.contains(node.op_type()) || (leading < node.input_size() && booleans.contains(node.input(leading)));
}

class Importer {
 public:
  Importer(Graph& graph, const onnx::ModelProto& model, const std::filesystem::path& path,
           const ImportOptions& options, i64 chunk)
      : graph_(graph),
        state_{graph,
               path,
               0,
               options.optimizes ? options.lanes : 0,
               options.optimizes,
               options.nudges,
               options.activations},
        dimensions_(model.graph(), options.sizes, options.ranges, graph.sizes) {
    if (options.context > 0) state_.decoder = &decoder_.emplace(graph, options.context, chunk);
  }

  void run(onnx::ModelProto& model) {
    for (const auto& opset : model.opset_import())
      state_.opset = is_standard(opset.domain()) ? opset.version() : state_.opset;
    require(state_.opset <= newest_opset, "it has opset {}, and Hone knows those up to {}", state_.opset,
            newest_opset);
    onnx::GraphProto& main = *model.mutable_graph();
    add_initializers(main);
    for (const onnx::ValueInfoProto& input : main.input()) {
      if (!ids_.contains(input.name()))
        attempt("the input", input.name(), {input.name()}, [&] { add_input(input); });
    }
    dimensions_.refuse_stray_sizes();
    add_nodes(main);
    refuse_what_is_missing();
    if (decoder_) return add_logits(*decoder_, main);
    for (const onnx::ValueInfoProto& output : main.output()) add_output(output);
  }

 private:
  /// What is unsupported is noted, and any other fault is thrown with its place.
  void attempt(const std::string& what, const std::string& name, const std::vector<std::string>& results,
               const std::function<void()>& work) {
    for (const std::string& result : results) ids_[result] = unknown;
    const auto fault = [&](const char* message) {
      return InputError(fmt::format("{} '{}': {}", what, printable(name), message));
    };
    try {
      work();
    } catch (const Unsupported& variant) {
      ++unsupported_[fmt::format("{} {}", what.starts_with("the ") ? "a tensor" : what, variant.what())];
    } catch (const InputError& error) {
      throw fault(error.what());
    } catch (const std::overflow_error& overflow) {
      throw fault(overflow.what());
    }
  }

  void add_initializers(onnx::GraphProto& proto) {
    if (proto.sparse_initializer_size() > 0) unsupported_["a sparse tensor"] += proto.sparse_initializer_size();
    for (const auto& sparse : proto.sparse_initializer()) ids_[sparse.values().name()] = unknown;
    for (onnx::TensorProto& tensor : *proto.mutable_initializer()) {
      const std::string name = tensor.name();
      if (tensor.data_type() == onnx::TensorProto::BOOL) state_.booleans.insert(name);
      attempt("the tensor", name, {name}, [&] { ids_[name] = add_constant(state_, tensor); });
    }
  }

  void add_input(const onnx::ValueInfoProto& input) {
    if (!input.type().has_tensor_type()) throw Unsupported("that is a sequence, a map or optional");
    if (decoder_) {
      ids_[input.name()] = decoder_->add_input(input, dimensions_);
      return;
    }
    const auto& tensor = input.type().tensor_type();
    Value value{{.type = type_of(tensor.elem_type())}};
    require(tensor.has_shape(), "its rank is not given");
    if (is_bool(input)) state_.booleans.insert(input.name());
    bool is_bound = true;
    Lengths lengths;
    for (int position = 0; position < tensor.shape().dim_size(); ++position) {
      const std::optional<Index> length = dimensions_.length_of(input, position);
      is_bound = is_bound && length;
      lengths.push_back(length.value_or(0));
    }
    value.set_lengths(lengths);
    if (is_bound)
      graph_.inputs.push_back({input.name(), lengths, ids_[input.name()] = graph_.add(value), is_bool(input)});
  }

  int id_of(const std::string& name) const {
    const auto found = ids_.find(name);
    require(found != ids_.end(), "nothing defines '{}' before it is used", printable(name));
    return found->second;
  }

  /// Keys and values that come from bytes lose little more as halves, and a long cache is then read in half the
  /// time.
  void choose_cache_type(onnx::GraphProto& proto) {
    for (onnx::NodeProto& node : *proto.mutable_node()) {
      Operation product(state_, node, {});
      if (node.op_type() == "MatMulNBits" && rounds_activations(product)) graph_.cache_type = Type::f16;
    }
  }

  void add_nodes(onnx::GraphProto& proto) {
    for (const onnx::NodeProto& node : proto.node()) {
      for (const std::string& name : node.input()) ++state_.uses[name];
    }
    choose_cache_type(proto);
    for (const onnx::ValueInfoProto& output : proto.output()) ++state_.uses[output.name()];
    for (onnx::NodeProto& node : *proto.mutable_node()) {
      const std::string type =
          printable(is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type());
      const std::vector<std::string> results(node.output().begin(), node.output().end());
      attempt(type, name_of_node(node), results, [&] { add_node(node, type); });
    }
  }

  void add_node(onnx::NodeProto& node, const std::string& type) {
    const auto lowering = lowerings_.find(type);
    if (lowering == lowerings_.end() && type != "If") {
      ++unsupported_[type];
      return;
    }
    std::vector<int> inputs = mapped(node.input(), [&](auto& name) { return name.empty() ? -1 : id_of(name); });
    if (contains(inputs, unknown)) {
      require(!unsupported_.empty() || !dimensions_.missing_flags().empty(), "it reads its own result");
      return;
    }
    graph_.origin = {printable(node.op_type()), printable(name_of_node(node))};
    std::ranges::transform(graph_.origin.label, graph_.origin.label.begin(),
                           [](unsigned char letter) { return std::tolower(letter); });
    const bool has_booleans = gives_booleans(node, state_.booleans);
    Operation operation(state_, node, std::move(inputs));
    halves_.widen(operation, node);
    if (state_.nudges) nudge_discrete_step(operation, type);
    const std::vector<int> results = type == "If" ? add_branch(operation, node) : lowering->second(operation);
    halves_.note_results(operation, node, results);
    operation.refuse_unread_attributes();
    for (int at = 0; at < node.output_size(); ++at) {
      if (!operation.wants(at)) continue;
      if (at >= count_of(results)) throw Unsupported(fmt::format("with {} outputs", at + 1));
      ids_[node.output(at)] = results[at];
      if (has_booleans && results[at] >= 0 && graph_[results[at]].type == Type::u8)
        state_.booleans.insert(node.output(at));
    }
  }

  /// Exporters emit `If` for tests of shapes. Those are constant here, so only the branch taken is imported.
  std::vector<int> add_branch(Operation& operation, const onnx::NodeProto& node) {
    const Shape condition = operation.known_integers(0);
    const std::array branches{operation.attribute("else_branch"), operation.attribute("then_branch")};
    require(condition.size() == 1 && branches[0] && branches[1], "it needs one condition and two branches");
    onnx::GraphProto& taken = *branches[condition[0] != 0 ? 1 : 0]->mutable_g();
    add_initializers(taken);
    add_nodes(taken);
    std::vector<int> results;
    for (const onnx::ValueInfoProto& output : taken.output()) {
      if (operation.wants(count_of(results))) halves_.rename(output.name(), node.output(count_of(results)));
      results.push_back(id_of(output.name()));
    }
    return results;
  }

  void refuse_what_is_missing() const {
    std::vector<std::string> faults;
    if (const auto flags = dimensions_.missing_flags(); !flags.empty())
      faults.push_back(
          fmt::format("its inputs have dimensions with no size; set them with {}", fmt::join(flags, " ")));
    if (!unsupported_.empty()) faults.emplace_back("Hone does not support:");
    for (const auto& [what, count] : unsupported_)
      faults.back() += fmt::format("\n  {}{}", what, count > 1 ? fmt::format(" ({} times)", count) : "");
    require(faults.empty(), "{}", fmt::join(faults, "\n"));
  }

  int output_named(const std::string& name) {
    const int id = id_of(name);
    require(id >= 0, "nothing defines the output '{}'", printable(name));
    graph_.origin = {"cast"};
    return id;
  }

  /// A decoder's other outputs are its caches.
  void add_logits(Decoder& decoder, const onnx::GraphProto& proto) {
    const auto is_logits = [](const onnx::ValueInfoProto& output) { return output.name() == "logits"; };
    require(std::ranges::any_of(proto.output(), is_logits),
            "--context is for a decoder, but it has no output 'logits'");
    add_port("logits", decoder.finish(output_named("logits")), false);
  }

  void add_output(const onnx::ValueInfoProto& output) {
    add_port(output.name(), halves_.as_declared(graph_, output.name(), output_named(output.name())),
             is_bool(output));
  }

  /// An input, a constant, an alias or another output is copied.
  void add_port(const std::string& name, int id, bool has_booleans) {
    const Value& value = graph_[id];
    if (value.role != Role::intermediate || value.is_constant || value.kind == Value::Kind::alias) {
      Value copy{{.type = value.type, .body = graph_.read(id, axes_of(value.lengths()))}};
      copy.set_lengths(value.lengths());
      for (const Index& length : value.lengths()) copy.axes.push_back(Axis::of_length("", length));
      copy.origins = {{0, {"copy"}}};
      id = graph_.add(std::move(copy));
    }
    graph_[id].role = Role::output;
    graph_.outputs.push_back({name, value.lengths(), id, has_booleans && value.type == Type::u8});
  }

  Graph& graph_;
  ImportState state_;
  HalfChains halves_{graph_.is_for_gpu};
  const Lowerings lowerings_ = all_lowerings();
  std::map<std::string, int> ids_;
  Dimensions dimensions_;
  std::optional<Decoder> decoder_;
  std::map<std::string, int> unsupported_;
};

Graph import_once(const std::filesystem::path& path, const ImportOptions& options, i64 chunk) {
  onnx::ModelProto model = read_model(path);
  inline_functions(model);
  Graph graph;
  graph.is_for_gpu = options.lanes == 0;
  graph.factors_scales = options.optimizes;
  Importer(graph, model, path, options, chunk).run(model);
  return graph;
}

}  // namespace

Graph import_onnx(const std::filesystem::path& path, const ImportOptions& options) {
  if (options.context == 0) return import_once(path, options, 0);
  require(options.context >= 2 && options.context <= longest_context, "--context is 2 to {} tokens",
          longest_context);
  require(options.ranges.empty(), "with --context, no dimension has a range");
  require(options.lanes > 0, "--context is for CPUs; a decoder cannot yet run on a GPU");
  std::string obstacle = "its attention has no causal mask";
  try {
    if (Graph graph = import_once(path, options, std::min(options.context, longest_chunk)); has_causal_mask(graph))
      return graph;
  } catch (const InputError& error) {
    obstacle = error.what();
  }
  // Some exports are right only for one token at a time.
  Graph graph = import_once(path, options, 1);
  graph.warning =
      fmt::format("the decoder will read a prompt one token at a time, since with several, {}", obstacle);
  return graph;
}

}  // namespace hone::model
