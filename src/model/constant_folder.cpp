#include "model/constant_folder.h"

#include "kernel/check/reference.h"
#include "kernel/ir/rounding.h"
#include "model/kernel_text.h"
#include "search/space/space.h"

namespace hone::model {
namespace {

/// The reference interpreter evaluates this many nodes in about the time that compiling takes.
constexpr double most_interpreted_nodes = 2e5;

bool is_whole_copy(const Graph& graph, const Value& value) {
  if (value.reducer != Reducer::none || value.body->kind != Node::Kind::load) return false;
  const Value& source = graph[value.body->tensor];
  return source.elements() == value.elements() &&
         flatten(value.body->indices, source.shape) == flatten(axes_of(value.lengths()), value.shape);
}

}  // namespace

Bytes ConstantFolder::compute(Graph& graph, int id) {
  const Value& value = graph[id];
  if (is_whole_copy(graph, value)) return graph.bytes_of(value.body->tensor);
  const KernelText written = write_kernel(graph, {id});
  const Kernel kernel = parse_written(graph, {id}, written.text);
  auto result = std::make_shared<std::string>(value.bytes(), '\0');
  std::vector<Bytes> sources;
  std::vector<void*> arguments = mapped(written.arguments, [&](int argument) -> void* {
    return argument == id ? result->data()
                          : const_cast<char*>(sources.emplace_back(graph.bytes_of(argument))->data());
  });

  if (value.points() * static_cast<double>(value.body->size) > most_interpreted_nodes) {
    run_compiled(kernel, arguments);
    return result;
  }
  Reference reference(kernel, {arguments.begin(), arguments.end()});
  for (i64 at = 0; at < value.elements(); ++at) {
    const Number number = reference.at(count_of(kernel.tensors) - 1, at);
    write_number(value.type, number.real, number.integer, result->data() + at * bytes_of(value.type));
  }
  return result;
}

void ConstantFolder::run_compiled(const Kernel& kernel, std::vector<void*>& arguments) {
  LoadedCode& code = compiled_[kernel.key()];
  if (!code.run) {
    // Wider vectors and fused multiply-adds round differently, and the weights must be the same on every machine.
    Processor processor = describe_processor("");
    if (processor.architecture() == Architecture::x86) processor = describe_processor("x86-64-v2");
    const Task task{kernel, make_cpu_target(processor, {}, 1)};
    LoopTree tree;
    if (replay(kernel, safe_schedule(task), tree) != Rejection::none)
      throw std::logic_error("a safe schedule is refused");
    code = (loader_ ? *loader_ : loader_.emplace())
               .load(compiler_.compile(tree, task.target, Compiler::Output::object));
  }
  // One stage with no weights needs neither prepacked weights nor a workspace.
  code.run(arguments.data(), nullptr, nullptr, 1);
}

}  // namespace hone::model
