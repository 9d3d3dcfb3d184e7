// Turns a graph into a list of kernel calls. Each fused group is written as kernel text, and equal kernels share
// one tuning task. Intermediates get offsets in one arena by their lifetimes.
// Calls of one kernel with the same weights share one prepacked copy of them.

#include "model/program.h"

#include <fmt/ranges.h>

#include <set>

#include "model/kernel_text.h"
#include "model/passes.h"

namespace hone::model {
namespace {

constexpr size_t most_labels = 4;

/// A first-fit allocator. Taking the lowest gap reuses the same few bytes while they are still in cache.
class Arena {
 public:
  i64 allocate(i64 bytes) {
    bytes = round_up(bytes, tensor_alignment);
    i64 start = 0;
    for (auto next = ends_.begin(); next != ends_.end() && start + bytes > next->first; ++next)
      start = next->second;
    peak_ = std::max(peak_, ends_[start] = start + bytes);
    return start;
  }
  void release(i64 start) { ends_.erase(start); }
  i64 peak() const { return peak_; }

 private:
  std::map<i64, i64> ends_;  ///< Of the tensors that are alive, by their starts.
  i64 peak_ = 0;
};

/// The steps of an unrolled loop differ only in which part of a tensor they read. Taking that part as the argument
/// makes them one task.
std::vector<KernelText> write_kernels(const Graph& graph, const std::vector<std::vector<int>>& groups) {
  constexpr size_t least_steps = 4;
  std::vector<KernelText> whole;
  std::vector<KernelText> windowed;
  std::map<std::string, std::set<std::string>> merged;
  for (const std::vector<int>& group : groups)
    merged[windowed.emplace_back(write_kernel(graph, group, true)).text].insert(
        whole.emplace_back(write_kernel(graph, group)).text);
  for (size_t at = 0; at < groups.size(); ++at) {
    if (merged[windowed[at].text].size() >= least_steps) whole[at] = std::move(windowed[at]);
  }
  return whole;
}

class ProgramMaker {
 public:
  ProgramMaker(const std::string& name, const Graph& graph)
      : graph_(graph), program_{.ports = {name, {}, graph.sizes}} {
    for (const Port& port : graph.inputs) add_port(port, Role::input);
    for (const Port& port : graph.outputs) add_port(port, Role::output);
  }

  Program run(const std::vector<std::vector<int>>& groups) {
    const std::vector<KernelText> kernels = write_kernels(graph_, groups);
    std::map<int, size_t> last_use;
    for (size_t at = 0; at < groups.size(); ++at) {
      for (const int id : kernels[at].arguments) last_use[graph_.storage_of(id)] = at;
    }
    for (size_t at = 0; at < groups.size(); ++at) {
      add_call(task_for(groups[at], kernels[at].text), kernels[at]);
      for (const int argument : kernels[at].arguments) {
        const int id = graph_.storage_of(argument);
        if (last_use[id] == at && places_[id].region == hone_workspace) arena_.release(places_[id].offset);
      }
    }
    program_.arena_bytes = arena_.peak();
    return std::move(program_);
  }

 private:
  void add_port(const Port& port, Role role) {
    const Type type = graph_[port.value].type;
    places_[port.value] = {hone_port, count_of(program_.ports.tensors)};
    if (port.row_bytes > 0) row_bytes_[port.value] = port.row_bytes;
    program_.ports.tensors.push_back({.name = port.name,
                                      .role = role,
                                      .type = type,
                                      .body = role == Role::output ? make_integer(type, 0) : nullptr,
                                      .is_bool = port.is_bool});
    program_.ports.tensors.back().set_lengths(port.lengths);
  }

  std::map<int, Origin> origins_of(const std::vector<int>& group) const {
    std::map<int, Origin> all;
    for (const int id : group) all.insert(graph_[id].origins.begin(), graph_[id].origins.end());
    return all;
  }

  std::string name_for(const std::vector<int>& group) {
    std::vector<std::string> labels;
    for (const auto& [order, origin] : origins_of(group)) {
      if (labels.size() < most_labels && !contains(labels, origin.label)) labels.push_back(origin.label);
    }
    const auto shape = mapped(graph_[group.back()].lengths(), [](const Index& length) {
      return length.is_constant() ? std::to_string(length.constant()) : "N";
    });
    const std::string stem =
        fmt::format("{}_{}", fmt::join(labels, "_"), shape.empty() ? "1" : fmt::to_string(fmt::join(shape, "x")));
    std::string name = stem;
    for (int number = 2; !names_.insert(name).second; ++number) name = fmt::format("{}_{}", stem, number);
    return name;
  }

  int task_for(const std::vector<int>& group, const std::string& text) {
    Kernel kernel = parse_written(graph_, group, text);
    const auto [known, is_new] = tasks_.try_emplace(kernel.key(), count_of(program_.tasks));
    if (is_new) {
      kernel.name = name_for(group);
      program_.tasks.push_back({{kernel.name + ".hone", text}, std::move(kernel)});
    }
    Program::Task& task = program_.tasks[known->second];
    ++task.calls;
    for (const auto& [order, origin] : origins_of(group)) {
      if (!origin.node.empty() && listed_.emplace(known->second, origin.node).second)
        task.nodes.push_back(origin.node);
    }
    return known->second;
  }

  Place place_of(int id) {
    if (const auto known = places_.find(id); known != places_.end()) return known->second;
    const Value& value = graph_[id];
    if (!value.is_constant) return places_[id] = {hone_workspace, arena_.allocate(value.bytes())};
    return places_[id] = {hone_weights_file, id};
  }

  void add_call(int task, const KernelText& written) {
    const std::vector<int> arguments = mapped(written.arguments, [&](int id) { return graph_.storage_of(id); });
    const Kernel& kernel = program_.tasks[task].kernel;
    const std::vector<int> ids = kernel.arguments();
    KernelCall call{task};
    std::vector<int> task_and_weights{task};
    i64 weight_bytes = 0;
    for (size_t at = 0; at < arguments.size(); ++at) {
      call.arguments.push_back(place_of(arguments[at]));
      if (const auto window = written.displacements.find(written.arguments[at]);
          window != written.displacements.end())
        call.arguments.back().displacement = window->second;
      // A cache as a whole is read through an alias of its new rows.
      if (row_bytes_.contains(written.arguments[at]))
        call.arguments.back().row_bytes = row_bytes_.at(written.arguments[at]);
      if (kernel.tensors[ids[at]].role != Role::weight) continue;
      task_and_weights.push_back(arguments[at]);
      weight_bytes += kernel.tensors[ids[at]].bytes();
    }
    const auto [prepacker, is_new] = prepackers_.try_emplace(task_and_weights, count_of(program_.calls));
    if (is_new) program_.weight_bytes += weight_bytes;
    call.prepacker = prepacker->second;
    program_.calls.push_back(std::move(call));
  }

  const Graph& graph_;
  Program program_;
  Arena arena_;
  std::map<int, Place> places_;
  std::map<int, i64> row_bytes_;      ///< For the new rows of each cache.
  std::map<std::string, int> tasks_;  ///< By their kernels' keys.
  std::map<std::vector<int>, int> prepackers_;
  std::set<std::string> names_;
  std::set<std::pair<int, std::string>> listed_;  ///< Each task with each of its nodes.
};

}  // namespace

Program make_program(const std::string& name, Graph& graph, bool fuse) {
  if (fuse) {
    drop_unit_axes(graph);
    fuse_elementwise(graph);
    choose_layouts(graph);
    arrange_constants(graph);
  }
  const std::vector<std::vector<int>> groups = partition(graph, fuse);
  if (groups.empty()) throw InputError("it has no output with any element");
  return ProgramMaker(name, graph).run(groups);
}

}  // namespace hone::model
