#include "model/service.h"

#include <fmt/format.h>

#include "hone/error.h"
#include "kernel/arguments.h"
#include "kernel/language/c_names.h"
#include "model/check.h"
#include "model/digest.h"
#include "model/onnx/import.h"

namespace hone::model {
namespace {

/// Runs with noise, in pairs of opposite sign. One pair can miss a near tie by moving both of its sides alike.
constexpr int nudge_draws = 8;

enum class Form : std::uint8_t { tuned, untuned, nudged };

struct Reading {
  Graph graph;
  Program program;
  std::string digest;
};

Reading read_program(const ModelSpec& model, const Processor& processor, Form form) {
  // The kernels depend on the processor alone, and not on the machine that it is in.
  const int lanes = processor.is_gpu() ? 0 : make_cpu_target(processor, {}, 1).vector_bytes / bytes_of(Type::f32);
  const bool is_tuned = form == Form::tuned;
  const auto fault = [&](const std::string& message) { return InputError(model.path + ": " + message); };
  Reading reading;
  try {
    reading.graph =
        import_onnx(model.path, {model.sizes, is_tuned && !model.plain_arithmetic, lanes, form == Form::nudged});
    if (is_tuned) reading.digest = digest_of(model, reading.graph);
    reading.program = make_program(kernel_name_for(model.path), reading.graph, is_tuned);
  } catch (const InputError& error) {
    throw fault(model.digest.empty()
                    ? error.what()
                    : fmt::format("it has changed on disk since its job began, and now {}", error.what()));
  } catch (const std::overflow_error& overflow) {
    throw fault(overflow.what());
  }
  if (is_tuned && !model.digest.empty() && reading.digest != model.digest)
    throw fault("it has changed on disk since its job began; tune it again, which builds on the trials so far");
  return reading;
}

bool has_halves(const Program& program) {
  return std::ranges::any_of(program.tasks, [](const Program::Task& task) {
    return std::ranges::any_of(task.kernel.tensors, is_half, &Tensor::type);
  });
}

/// This compiles the model a third time, so it is done only if the outputs differ.
void excuse_near_ties(const ModelRequest& request, const Tensors& inputs, const Tensors& untuned,
                      OutputJudge& judge) {
  Reading reading = read_program(request.model, request.target.processor, Form::nudged);
  if (reading.graph.inputs.size() == inputs.size()) return;
  const LoadedModel model(std::move(reading.graph), reading.program, {request.target}, request.gpu);
  for (int draw = 0; draw < nudge_draws; ++draw) {
    const Tensors nudges = draw_nudges(reading.program.ports, inputs.size(), judge.tolerance(), draw);
    judge.allow_for(untuned, model.run(joined(inputs, nudges), LoadedModel::once).outputs);
  }
}

void check(const ModelRequest& request, ModelReply& reply) {
  Reading optimized = read_program(request.model, request.target.processor, Form::tuned);
  const Kernel& ports = optimized.program.ports;
  const CheckData data(request.model, ports);
  LoadedModel::Result tuned =
      LoadedModel(std::move(optimized.graph), optimized.program, {request.target, request.schedules}, request.gpu)
          .run(data.inputs, request.timing_seconds);
  Reading plain = read_program(request.model, request.target.processor, Form::untuned);
  const LoadedModel::Result untuned =
      LoadedModel(std::move(plain.graph), plain.program, {request.target}, request.gpu).run(data.inputs, 0);
  OutputJudge judge(ports, std::move(tuned.outputs), has_halves(plain.program));
  const auto compare = [&] {
    OutputJudge::Verdict verdict =
        judge.compare({untuned.outputs.begin(), untuned.outputs.end()}, "the untuned one's", false);
    if (verdict.mismatch.empty())
      verdict.mismatch = judge.compare(data.expected, request.model.expect, true).mismatch;
    return verdict;
  };
  OutputJudge::Verdict verdict = compare();
  if (!verdict.mismatch.empty()) {
    excuse_near_ties(request, data.inputs, untuned.outputs, judge);
    verdict = compare();
  }
  // This throws if the file has changed meanwhile, so that the schedules are not blamed for the mismatch.
  if (!verdict.mismatch.empty()) read_program(request.model, request.target.processor, Form::tuned);
  reply.seconds = tuned.seconds;
  reply.disturbed = tuned.disturbed;
  reply.untuned_seconds = untuned.seconds;
  reply.difference = verdict.difference;
  reply.mismatch = verdict.mismatch;
}

void write_library(const ModelRequest& request, ModelReply& reply) {
  LibraryWriter writer(request.folder, request.library.name, request.model.digest);
  for (const TargetSchedules& each : request.library.targets) {
    Reading reading = read_program(request.model, each.target.processor, Form::tuned);
    writer.add(reading.graph, reading.program, each);
    reply.arguments = to_text(arguments_of(reading.program.ports));
  }
  reply.files = writer.finish();
}

void describe(const ModelRequest& request, ModelReply& reply) {
  const auto [graph, program, digest] = read_program(request.model, request.target.processor, Form::tuned);
  reply.kernels = mapped(program.tasks, &Program::Task::source);
  reply.call_counts = mapped(program.tasks, &Program::Task::calls);
  reply.nodes = mapped(program.tasks, &Program::Task::nodes);
  reply.weight_bytes = program.weight_bytes;
  reply.digest = digest;
  // A bad file should show before the search, not after it.
  if (!request.model.inputs.empty() || !request.model.expect.empty())
    std::ignore = CheckData(request.model, program.ports);
}

}  // namespace

ModelReply answer(const ModelRequest& request) {
  ModelReply reply;
  try {
    switch (request.purpose) {
      case ModelRequest::Purpose::describe: describe(request, reply); break;
      case ModelRequest::Purpose::check: check(request, reply); break;
      case ModelRequest::Purpose::library: write_library(request, reply); break;
    }
  } catch (const InputError& error) {
    return {error.what(), true};
  } catch (const std::exception& error) {
    return {error.what()};
  }
  return reply;
}

}  // namespace hone::model
