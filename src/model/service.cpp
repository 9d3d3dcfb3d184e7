#include "model/service.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <future>

#include "hone/error.h"
#include "kernel/anchors.h"
#include "kernel/arguments.h"
#include "kernel/language/c_names.h"
#include "model/check.h"
#include "model/digest.h"
#include "model/npz.h"
#include "model/onnx/import.h"

namespace hone::model {
namespace {

/// Runs with noise, in pairs of opposite sign. One pair can miss a near tie by moving both of its sides alike.
constexpr int nudge_draws = 8;
/// Of weights. Making a library holds about three times as much.
constexpr i64 most_bytes_side_by_side = 256 << 20;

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
  const Activations activations = model.quantize_activations ? Activations::quantized
                                  : model.plain_arithmetic   ? Activations::exact
                                                             : Activations::as_allowed;
  Reading reading;
  try {
    reading.graph = import_onnx(model.path, {model.sizes, is_tuned && !model.plain_arithmetic, lanes,
                                             form == Form::nudged, model.ranges, activations, model.context});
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

Kernel ports_at(const Program& program, const SizeValues& sizes) {
  return sizes.empty() ? program.ports : program.ports.at(sizes);
}

bool has_halves(const Program& program) {
  return std::ranges::any_of(program.tasks, [](const Program::Task& task) {
    return std::ranges::any_of(task.kernel.tensors, is_half, &Tensor::type);
  });
}

/// This compiles the model a third time, so it is done only if the outputs differ.
void excuse_near_ties(const ModelRequest& request, const SizeValues& sizes, const Tensors& inputs,
                      const Tensors& untuned, OutputJudge& judge) {
  Reading reading = read_program(request.model, request.target.processor, Form::nudged);
  if (reading.graph.inputs.size() == inputs.size()) return;
  const bool quantizes = reading.graph.quantizes;
  const LoadedModel model(std::move(reading.graph), reading.program, {request.target}, request.gpu);
  for (int draw = 0; draw < nudge_draws; ++draw) {
    const Tensors nudges = draw_nudges(ports_at(reading.program, sizes), inputs.size(), judge.tolerance(), draw);
    judge.allow_for(untuned, model.run(joined(inputs, nudges), LoadedModel::once, sizes).outputs, quantizes);
  }
}

/// A model's inputs at some sizes, and what its tuned code makes of them.
struct Run {
  SizeValues sizes;
  CheckData data;
  LoadedModel::Result tuned = {};
};

/// The user's own inputs come last, and so are the ones that are timed.
std::vector<Run> runs_of(const ModelRequest& request, const Program& program) {
  const bool has_own = !request.model.inputs.empty() || !request.model.expect.empty();
  require(!has_own || request.model.context == 0, "--inputs and --expect are not for a decoder");
  std::vector<Run> runs = mapped(request.anchors, [&](const SizeValues& anchor) {
    return Run{anchor, {{.context = request.model.context}, ports_at(program, anchor)}};
  });
  if (!has_own && !runs.empty()) return runs;
  const SizeValues sizes = request.model.inputs.empty() ? sizes_along(program.ports.sizes, 0)
                                                        : sizes_in_npz(request.model.inputs, program.ports);
  runs.push_back({sizes, {request.model, ports_at(program, sizes)}});
  return runs;
}

void check(const ModelRequest& request, ModelReply& reply) {
  // Much of making a library is the work of one thread, so the two are made side by side if memory is no concern.
  const bool is_small = request.gpu < 0 && request.model.weight_bytes <= most_bytes_side_by_side;
  bool is_in_halves = false;
  std::future<LoadedModel> untuned_model = std::async(is_small ? std::launch::async : std::launch::deferred, [&] {
    Reading plain = read_program(request.model, request.target.processor, Form::untuned);
    is_in_halves = has_halves(plain.program);
    return LoadedModel(std::move(plain.graph), plain.program, {request.target}, request.gpu);
  });
  Reading optimized = read_program(request.model, request.target.processor, Form::tuned);
  std::vector<Run> runs = runs_of(request, optimized.program);
  const auto seconds_for = [&](const Run& run, double seconds) {
    return &run == &runs.back() ? seconds : LoadedModel::once;
  };
  std::optional<LoadedModel> model(std::in_place, std::move(optimized.graph), optimized.program,
                                   TargetSchedules{request.target, request.schedules}, request.gpu);
  // Nothing else may run while it is timed.
  if (is_small) untuned_model.wait();
  for (Run& run : runs)
    run.tuned = model->run(run.data.inputs, seconds_for(run, request.timing_seconds), run.sizes);
  model.reset();

  model.emplace(untuned_model.get());
  const auto untuned_results =
      mapped(runs, [&](const Run& run) { return model->run(run.data.inputs, seconds_for(run, 0), run.sizes); });
  model.reset();

  for (size_t at = 0; at < runs.size() && reply.mismatch.empty(); ++at) {
    Run& run = runs[at];
    const Tensors& untuned = untuned_results[at].outputs;
    OutputJudge judge(ports_at(optimized.program, run.sizes), std::move(run.tuned.outputs), is_in_halves);
    const auto compare = [&] {
      OutputJudge::Verdict verdict = judge.compare({untuned.begin(), untuned.end()}, "the untuned one's", false);
      if (verdict.mismatch.empty())
        verdict.mismatch = judge.compare(run.data.expected, request.model.expect, true).mismatch;
      return verdict;
    };
    OutputJudge::Verdict verdict = compare();
    if (!verdict.mismatch.empty()) {
      excuse_near_ties(request, run.sizes, run.data.inputs, untuned, judge);
      verdict = compare();
    }
    reply.difference = std::max(reply.difference, verdict.difference);
    reply.mismatch = verdict.mismatch;
    if (!reply.mismatch.empty() && !run.sizes.empty())
      reply.mismatch += fmt::format(", at the sizes {}", fmt::join(run.sizes, ", "));
  }
  // This throws if the file has changed meanwhile, so that the schedules are not blamed for the mismatch.
  if (!reply.mismatch.empty()) read_program(request.model, request.target.processor, Form::tuned);

  reply.seconds = runs.back().tuned.seconds;
  reply.disturbed = runs.back().tuned.disturbed;
  reply.untuned_seconds = untuned_results.back().seconds;
  reply.timed_sizes = runs.back().sizes;
}

void write_library(const ModelRequest& request, ModelReply& reply) {
  LibraryWriter writer(request.folder, request.library.name, request.model.digest);
  for (const TargetSchedules& each : request.library.targets) {
    Reading reading = read_program(request.model, each.target.processor, Form::tuned);
    writer.add(reading.graph, reading.program, each);
    reply.arguments = to_text(arguments_of(reading.program.ports));
    reply.sizes = to_text(sizes_of(reading.program.ports));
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
  reply.warning = graph.warning;
  // A bad file should show before the search, not after it.
  if (!request.model.inputs.empty() || !request.model.expect.empty()) runs_of(request, program);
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
