#include "backend/cuda/writer.h"

#include "kernel/ir/lanes.h"

namespace hone::cuda {
namespace {

constexpr Dialect cuda_dialect{
    "{}({})", "{}{{{:#x}}}", "div_by<{}>({})", "mod_by<{}>({})", "__uint_as_float({:#x}u)", "__{}mul_rn({}, {})"};

/// Above the variables of a stage's axes.
constexpr VarId first_variable = 1000;

const char* type_for(i64 extent) { return extent > INT32_MAX ? "i64" : "int"; }

Writer::Conditions at_first_lane(Writer::Conditions conditions, const Var& lane) {
  for (Condition& condition : conditions) condition.value = hone::at_first_lane(condition.value, lane);
  return conditions;
}

bool are_uniform(const Writer::Conditions& conditions, const Var& lane) {
  return std::ranges::all_of(conditions, [&](const Condition& condition) { return is_uniform(condition, lane); });
}

}  // namespace

std::string identifier(std::string name) {
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

std::string Writer::unique(const std::string& name) {
  std::string chosen = name;
  for (int number = 2; !names_in_scope_.insert(chosen).second; ++number) chosen = name + std::to_string(number);
  return chosen;
}

Var Writer::variable(const std::string& name, i64 extent) {
  variables_.push_back(extent > 1 ? unique(name) : "");
  return {first_variable + count_of(variables_) - 1, extent};
}

Writer::Writer(const LoopTree& tree) : Printer(tree, cuda_dialect) { depth_ = 1; }

void Writer::block(const std::string& head, const std::function<void()>& body) {
  const auto names_outside = names_in_scope_;
  Printer::block(head, body);
  names_in_scope_ = names_outside;
}

void Writer::loop_over(const Var& var, i64 unroll, const std::function<void()>& body) {
  if (var.extent == 1) return body();
  is_unrolled_[var.id] = unroll >= var.extent && !var.length;
  line("#pragma unroll{}", is_unrolled_[var.id] ? "" : fmt::format(" {}", unroll));
  block(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", type_for(var.extent), text(var),
                    var.length ? text(*var.length) : std::to_string(var.extent)),
        body);
}

void Writer::loop(const std::string& name, const Index& length, i64 unroll, const Body& body) {
  const i64 extent = extent_of(length);
  const Var var = variable_below(variable(name, extent).id, length);
  loop_over(var, unroll, [&] { body(var); });
  if (extent > 1) names_in_scope_.erase(text(var));
}

Index Writer::define(const std::string& name, const std::string& value, i64 extent) {
  const Var var = variable(name, extent);
  if (extent > 1) line("const {} {} = {};", type_for(extent), text(var), value);
  return var;
}

void Writer::for_blocks(const Launch& launch, const Body& body) {
  const Index& count = launch.blocks_of_a_call;
  if (count.is_constant()) return body(define("block", "blockIdx.x", launch.blocks));
  const Var number = variable("block", std::max<i64>(2, extent_of(count)));
  block(fmt::format("for (int {0} = blockIdx.x; {0} < {1}; {0} += {2})", text(number), text(count), launch.blocks),
        [&] {
          body(number);
          if (launch.shared_bytes > 0) line("__syncthreads();");
        });
}

Index Writer::quotient(const Index& dividend, const Index& divisor) {
  if (divisor.is_constant()) return dividend / divisor.constant();
  return define("quotient", fmt::format("({}) / ({})", text(dividend), text(divisor)), dividend.bounds().high + 1);
}

Index Writer::remainder(const Index& dividend, const Index& divisor) {
  if (divisor.is_constant()) return dividend % divisor.constant();
  return define("remainder", fmt::format("({}) % ({})", text(dividend), text(divisor)), extent_of(divisor));
}

std::string Writer::buffer(int id) const { return fmt::format("t{}_{}", id, identifier(tree_.buffers[id].name)); }

std::string Writer::pointer(int id, const Index& position) const {
  std::array<Index, 3> parts{0, 0, position.constant()};
  for (const Index::Term& term : position.terms()) {
    bool changes = false;
    bool folds = true;
    term.atom().for_each_var([&](const Var& var) {
      const auto loop = is_unrolled_.find(var.id);
      changes = changes || (loop != is_unrolled_.end() && !loop->second);
      folds = folds && loop != is_unrolled_.end() && loop->second;
    });
    parts[changes ? 1 : folds ? 2 : 0].add(term.atom(), term.coefficient);
  }
  std::string sum = buffer(id);
  for (const Index& part : parts) {
    if (part != Index(0)) sum += fmt::format(" + ({})", text(part));
  }
  return sum;
}

Index Writer::define_thread(const Launch& launch) {
  const Index thread = define("thread", "threadIdx.x", launch.threads);
  line("__builtin_assume(threadIdx.x < {});", launch.threads);
  return thread;
}

std::string Writer::variable_name(VarId id) const { return variables_.at(id - first_variable); }

std::string Writer::element(const Node& load) const {
  if (packed_.contains(&load)) return packed_.at(&load);
  return tree_.buffers[load.tensor].storage == Storage::local ? buffer(load.tensor) : Printer::element(load);
}

void Writer::for_runs(const Expr& expr, const Var& lane, Conditions around, const LoadVisitor& visit) {
  if (expr->kind == Node::Kind::guarded) {
    for_runs(expr->args[1], lane, around, visit);
    around.insert(around.end(), expr->conditions.begin(), expr->conditions.end());
    if (are_uniform(expr->conditions, lane)) for_runs(expr->args[0], lane, around, visit);
    return;
  }
  for (const Expr& arg : expr->args) for_runs(arg, lane, around, visit);
  if (expr->kind != Node::Kind::load || tree_.buffers[expr->tensor].storage == Storage::local) return;
  const Index place = tree_.address_of(*expr);
  // One node with a constant address may stand under several guards.
  if (const i64 length = run_length(place, lane); length > 0 && place.has_loop_variables()) {
    visit(*expr, length, pointer(expr->tensor, hone::at_first_lane(place, lane)),
          text(at_first_lane(around, lane)));
  }
}

void Writer::name_elements(const Node& load, const std::string& pack, i64 length, const Var& lane) {
  packed_[&load] = fmt::format("{}.at[{}]", pack, text(Index(lane) / (lane.extent / length)));
}

Writer::Fetched Writer::fetch(const Var& lane, const Expr& value) {
  Fetched fetched{value, lane};
  std::map<std::string, std::string> names;
  for_runs(value, lane, {}, [&](const Node& node, i64 length, const std::string& address, const std::string& test) {
    const std::string load = fmt::format("load_words<{}>({}, {})", length, address, test);
    std::string& name = names[load];
    if (name.empty()) line("auto {} = {};", name = unique("words"), load);
    fetched.loads.push_back({&node, name, length});
  });
  return fetched;
}

std::string Writer::unpack(const Fetched& fetched) {
  for (const auto& [node, words, length] : fetched.loads) {
    const std::string pack = unique("pack");
    line("const auto {} = as_pack<{}, {}>({});", pack, name_of(node->type), length, words);
    name_elements(*node, pack, length, fetched.lane);
  }
  const Expr& value = fetched.value;
  const bool is_zero_filled =
      value->kind == Node::Kind::guarded && is_zero(value->args[1]) && packed_.contains(value->args[0].get());
  const std::string element = text(is_zero_filled ? value->args[0] : value);
  packed_.clear();
  return element;
}

void Writer::for_lanes(const Var& lane, const Expr& value, const std::string& sum,
                       const std::function<void(const std::string&)>& use) {
  std::map<std::string, std::string> names;
  for_runs(value, lane, {}, [&](const Node& node, i64 length, const std::string& address, const std::string& test) {
    if (length == 1) return;
    std::string load = fmt::format("load_pack<{}>({})", length, address);
    if (test != "true") load = fmt::format("{} ? {} : Pack<{}, {}>{{}}", test, load, name_of(node.type), length);
    std::string& name = names[load];
    if (name.empty()) line("const auto {} = {};", name = unique("pack"), load);
    name_elements(node, name, length, lane);
  });
  loop_over(lane, fully, [&] { use(text(value, sum)); });
  packed_.clear();
}

void Writer::store(const Var& lane, const Expr& place, const Expr& value, const std::string& sum,
                   const Conditions& conditions) {
  const Index position = tree_.address_of(*place);
  const auto store_one = [&](const std::string& element) { line("{} = {};", text(place), element); };
  if (!are_uniform(conditions, lane))
    return loop_over(lane, fully, [&] { when(conditions, [&] { store_one(text(value, sum)); }); });
  when(at_first_lane(conditions, lane), [&] {
    if (lane.extent == 1 || !is_aligned_run(position, lane)) return for_lanes(lane, value, sum, store_one);
    const std::string results = unique("results");
    line("Pack<{}, {}> {};", name_of(place->type), lane.extent, results);
    for_lanes(lane, value, sum,
              [&](const std::string& element) { line("{}.at[{}] = {};", results, text(lane), element); });
    line("store_pack({}, {});", pointer(place->tensor, hone::at_first_lane(position, lane)), results);
  });
}

}  // namespace hone::cuda
