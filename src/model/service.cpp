#include "model/service.h"

#include "hone/error.h"
#include "lang/c_names.h"
#include "model/check.h"
#include "model/onnx/import.h"
#include "plugin/documents.h"

namespace hone::model {
namespace {

std::pair<Graph, Program> read_program(const ModelRequest& request, bool optimizes) {
  // The kernels depend on the processor alone, and not on the machine that it is in.
  const Processor& processor = request.target.processor;
  const int lanes = processor.is_gpu() ? 0 : make_cpu_target(processor, {}, 1).vector_bytes / bytes_of(Type::f32);
  const auto fault = [&](const char* message) { return InputError(request.model.path + ": " + message); };
  try {
    Graph graph =
        import_onnx(request.model.path, {request.model.sizes, optimizes && !request.model.plain_arithmetic, lanes});
    Program program = make_program(kernel_name_for(request.model.path), graph, optimizes);
    return {std::move(graph), std::move(program)};
  } catch (const InputError& error) {
    throw fault(error.what());
  } catch (const std::overflow_error& overflow) {
    throw fault(overflow.what());
  }
}

void describe(const Program& program, ModelReply& reply) {
  for (const Program::Task& task : program.tasks) {
    reply.kernels.push_back(task.source);
    reply.weights.push_back(task.weight);
  }
  reply.weight_bytes = program.weight_bytes;
  reply.arguments = to_text(arguments_of(program.ports));
}

bool has_halves(const Program& program) {
  return std::ranges::any_of(program.tasks, [](const Program::Task& task) {
    return std::ranges::any_of(task.kernel.tensors, is_half, &Tensor::type);
  });
}

void check(const ModelRequest& request, ModelReply& reply) {
  auto [written, plain] = read_program(request, false);
  const Trial untuned = try_model(std::move(written), plain, {request.target}, request.gpu, 0);
  auto [optimized, program] = read_program(request, true);
  const Trial tuned = try_model(std::move(optimized), program, {request.target, request.schedules}, request.gpu,
                                request.timing_seconds);
  reply.seconds = tuned.seconds;
  reply.untuned_seconds = untuned.seconds;
  reply.difference = compare_outputs(program.ports, tuned, untuned, has_halves(plain));
}

}  // namespace

ModelReply answer(const ModelRequest& request) {
  ModelReply reply;
  try {
    if (request.purpose == ModelRequest::Purpose::check) {
      check(request, reply);
      return reply;
    }
    auto [graph, program] = read_program(request, true);
    describe(program, reply);
    if (request.purpose == ModelRequest::Purpose::library)
      reply.files = write_library(graph, program, {request.target, request.schedules, request.folder});
  } catch (const InputError& error) {
    return {error.what(), true};
  } catch (const std::exception& error) {
    return {error.what()};
  }
  return reply;
}

}  // namespace hone::model
