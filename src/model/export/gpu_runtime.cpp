#include "backend/cuda/host_source.h"
#include "backend/cuda/nvrtc.h"
#include "backend/cuda/source.h"
#include "model/export/library.h"

namespace hone::model {
namespace {

// To the launcher, the file's copy and the plans are one plan, and the arena is part of the workspace.
constexpr std::string_view gpu_calls = R"(
static pthread_mutex_t plans_lock$ = PTHREAD_MUTEX_INITIALIZER;
static struct { void* context; address memory; } plans$[DEVICES];

static int load$(const char* path) {
  pthread_mutex_lock(&plans_lock$);
  const int is_mapped = map_weights$(path);
  pthread_mutex_unlock(&plans_lock$);
  return is_mapped ? SUCCESS : NO_WEIGHTS;
}

static int upload$(address* places, void* stream) {
  if (stored$) TRY(cuMemcpyHtoDAsync_v2(places[PLAN], stored$, FILE_BYTES, stream));
  const int status = launch(places, 1, 0, stream);
  TRY(cuStreamSynchronize(stream));
  if (stored$) madvise((void*)stored$, FILE_BYTES, MADV_DONTNEED);
  return status;
}

/* Each context gets its copy in its first call. */
static int find_plan$(address* places, void* context, void* stream) {
  int at = 0;
  while (at < DEVICES && plans$[at].memory && plans$[at].context != context) ++at;
  if (at == DEVICES) return UNSUPPORTED;
  if ((places[PLAN] = plans$[at].memory)) return SUCCESS;
  if (!map_weights$(0)) return NO_WEIGHTS;
  TRY(cuMemAlloc_v2(&places[PLAN], PLAN_BYTES));
  const int status = upload$(places, stream);
  if (status) return driver.cuMemFree_v2(places[PLAN]), status;
  plans$[at].context = context;
  plans$[at].memory = places[PLAN];
  return SUCCESS;
}

static int run$(void* const* ports, void* stream) {
  struct gpu gpu;
  address places[PLACES] = {0};
  for (int at = 0; at < PORTS; ++at) places[at] = (address)ports[at];
  int status = has_null(places) ? NULL_POINTER : enter(places[PORTS - 1], 0, &gpu);
  if (status) return status;
  pthread_mutex_lock(&plans_lock$);
  status = find_plan$(places, gpu.context, stream);
  pthread_mutex_unlock(&plans_lock$);
  return status ? status : launch(places, 0, 1, stream);
}

__attribute__((destructor)) static void unload$(void) {
  for (int at = 0; at < DEVICES && plans$[at].memory; ++at) driver.cuMemFree_v2(plans$[at].memory);
  if (stored$) munmap((void*)stored$, FILE_BYTES);
}
)";

cuda::Pointer pointer_to(const Program::Place& place) {
  using enum Program::Place::Kind;
  return {place.kind == port ? Storage::argument : place.kind == arena ? Storage::shared : Storage::plan, place.at};
}

}  // namespace

Runtime gpu_runtime(const Program& program, const std::vector<LoopTree>& trees, const Target& target) {
  const std::vector<i64> plans = plan_offsets(program, trees);
  cuda::Launches launches{{}, count_of(program.ports.tensors), program.file_bytes + plans.back()};
  for (int at = 0; at < count_of(program.calls); ++at) {
    const Program::Call& call = program.calls[at];
    launches.workspace_bytes =
        std::max(launches.workspace_bytes, program.arena_bytes + trees[call.task].shared_bytes);
    for (cuda::Call& launch : cuda::calls_of(trees[call.task])) {
      if (launch.ahead_of_time && call.planner != at) continue;
      launch.kernel += cuda::suffix_of(call.task);
      for (cuda::Pointer& pointer : launch.pointers) {
        const i64 start = pointer.storage == Storage::plan ? program.file_bytes + plans[at] : program.arena_bytes;
        pointer = pointer.storage == Storage::argument ? pointer_to(call.arguments[pointer.place])
                                                       : cuda::Pointer{pointer.storage, start + pointer.place};
      }
      launches.calls.push_back(std::move(launch));
    }
  }
  const cuda::Nvrtc nvrtc;
  const std::string source = cuda::source_of(trees);
  const auto image = [&](bool unaligned) { return nvrtc.compile(source, target.processor.name, unaligned).image; };
  return {cuda::launcher_source(launches, image(false), image(true)) + std::string(gpu_calls)};
}

}  // namespace hone::model
