/// Writes a model's library with a schedule drawn at random for each task, in a fraction of the time that tuning
/// takes.
///
/// usage: random-library MODEL.onnx FOLDER SEED

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/cpu/processors.h"
#include "model/export.h"
#include "model/onnx/import.h"
#include "search/space/space.h"
#include "support/process.h"

namespace hone::model {
namespace {

constexpr int most_draws = 50;

void write_random_library(const std::string& path, const std::string& folder, u64 seed) {
  Rng rng(seed);
  TargetSchedules order{make_cpu_target(describe_processor(""), {}, rng.chance(0.5) ? 1 : 2)};
  Graph graph = import_onnx(path, {.lanes = order.target.vector_bytes / bytes_of(Type::f32)});
  const Program program = make_program("model", graph, true);
  for (const Program::Task& each : program.tasks) {
    const Task task{each.kernel, order.target};
    Space space(task);
    std::optional<Candidate> drawn;
    for (int draw = 0; draw < most_draws && !drawn; ++draw)
      drawn = rng.chance(0.5) ? space.sample(rng) : space.sample_uniformly(rng);
    if (drawn) order.schedules[each.kernel.key()] = drawn->trace;
  }
  LibraryWriter writer(folder, "model", "0");
  writer.add(graph, program, order);
  writer.finish();
  for (const Port& output : graph.outputs)
    fmt::print("{} {}\n", name_of(graph[output.value].type), fmt::join(mapped(output.lengths, extent_of), " "));
}

}  // namespace
}  // namespace hone::model

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: random-library MODEL.onnx FOLDER SEED");
  hone::allow_deep_recursion();
  hone::model::write_random_library(argv[1], argv[2], std::stoull(argv[3]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
