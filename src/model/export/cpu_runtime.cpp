#include <fmt/format.h>

#include "backend/cpu/compiler.h"
#include "backend/cpu/pages.h"
#include "model/export/library.h"

namespace hone::model {
namespace {

constexpr std::string_view cpu_calls = R"(
enum { SUCCESS, UNSUPPORTED, NO_MEMORY, NULL_POINTER };
int omp_get_max_threads(void);

static pthread_mutex_t lock$ = PTHREAD_MUTEX_INITIALIZER;
static char* plans$;
static char* spare_arena$;

static char* allocate$(size_t bytes) {
  const size_t unit = bytes >= LEAST_FOR_HUGE_PAGES ? HUGE_PAGE : 256;
  bytes = (bytes / unit + 1) * unit;
  char* memory = aligned_alloc(unit, bytes);
  if (memory && unit == HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

/* One arena is kept between calls. A call that finds it taken allocates its own. */
static char* take_arena$(void) {
  char* arena = __atomic_exchange_n(&spare_arena$, 0, __ATOMIC_ACQ_REL);
  return arena ? arena : allocate$(ARENA_BYTES + WORKSPACE_BYTES);
}
static void give_arena$(char* arena) { free(__atomic_exchange_n(&spare_arena$, arena, __ATOMIC_ACQ_REL)); }

static void find_arguments$(const struct call* call, void* const* ports, char* arena, void** arguments) {
  for (int at = 0; at < call->count; ++at) {
    const struct place place = places$[call->first + at];
    arguments[at] = place.kind == IN_ARENA ? arena + place.at : place.kind == IN_FILE ? (void*)(stored$ + place.at) : ports ? ports[place.at] : 0;
  }
}

static int make_plans$(const char* path) {
  if (!supported$()) return UNSUPPORTED;
  if (!map_weights$(path)) return NO_WEIGHTS;
  /* OpenMP's threads outlive this library, so their code must not be unloaded with it. */
  if (THREADS > 1) dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
  char* plans = allocate$(PLAN_BYTES);
  char* arena = plans ? take_arena$() : 0;
  if (!arena) return free(plans), NO_MEMORY;
  for (const struct call* call = calls$; call < calls$ + CALLS; ++call) {
    if (!call->prepare) continue;
    void* arguments[MOST_ARGUMENTS];
    find_arguments$(call, 0, arena, arguments);
    call->prepare(arguments, plans + call->plan, arena + ARENA_BYTES);
    /* Its plan has them now, so the file's pages need not count as well. */
    if (stored$) madvise((void*)stored$, FILE_BYTES, MADV_DONTNEED);
  }
  give_arena$(arena);
  __atomic_store_n(&plans$, plans, __ATOMIC_RELEASE);
  return SUCCESS;
}

static int load$(const char* path) {
  if (__atomic_load_n(&plans$, __ATOMIC_ACQUIRE)) return SUCCESS;
  pthread_mutex_lock(&lock$);
  const int status = plans$ ? SUCCESS : make_plans$(path);
  pthread_mutex_unlock(&lock$);
  return status;
}

static int run$(void* const* ports, void* no_stream) {
  for (int at = 0; at < PORTS; ++at) if (!ports[at]) return NULL_POINTER;
  const int status = load$(0);
  if (status) return status;
  char* arena = take_arena$();
  if (!arena) return NO_MEMORY;
  const int threads = THREADS > 1 && omp_get_max_threads() < THREADS ? omp_get_max_threads() : THREADS;
  for (const struct call* call = calls$; call < calls$ + CALLS; ++call) {
    void* arguments[MOST_ARGUMENTS];
    find_arguments$(call, ports, arena, arguments);
    call->run(arguments, plans$ + call->plan, arena + ARENA_BYTES, threads);
  }
  give_arena$(arena);
  return SUCCESS;
}

__attribute__((destructor)) static void unload$(void) {
  give_arena$(0);
  free(plans$);
  if (stored$) munmap((void*)stored$, FILE_BYTES);
  plans$ = 0;
  stored$ = 0;
}
)";

}  // namespace

Runtime cpu_runtime(const Program& program, const std::vector<LoopTree>& trees, const Target& target) {
  // A program may link the static libraries of several models.
  const std::string prefix = program.ports.name + ".";
  std::string declarations = fmt::format("_Bool supported$(void) __asm__(\"{}supported\");\n", prefix);
  i64 workspace_bytes = 0;
  for (size_t task = 0; task < trees.size(); ++task) {
    declarations += fmt::format(
        "prepare_function prepare{1}$ __asm__(\"{0}prepare{1}\");\nrun_function run{1}$ __asm__(\"{0}run{1}\");\n",
        prefix, task);
    workspace_bytes = std::max(workspace_bytes, trees[task].workspace_bytes(target.threads));
  }
  const std::vector<i64> plans = plan_offsets(program, trees);
  std::string calls;
  std::vector<std::string> places;
  size_t most_arguments = 0;
  for (int at = 0; at < count_of(program.calls); ++at) {
    const Program::Call& call = program.calls[at];
    const bool prepares = call.planner == at && trees[call.task].plan_bytes > 0;
    calls += fmt::format("  {{{}, run{}$, {}, {}, {}}},\n", prepares ? fmt::format("prepare{}$", call.task) : "0",
                         call.task, plans[at], places.size(), call.arguments.size());
    for (const auto& [kind, where] : call.arguments)
      places.push_back(fmt::format("{{{}, {}}}", static_cast<int>(kind), where));
    most_arguments = std::max(most_arguments, call.arguments.size());
  }
  const std::string tables = fmt::format(R"(
typedef void prepare_function(void** arguments, void* plan, void* workspace);
typedef void run_function(void** arguments, const void* plan, void* workspace, int threads);
{}enum {{ IN_PORT, IN_ARENA, IN_FILE, CALLS = {}, MOST_ARGUMENTS = {}, THREADS = {}, HUGE_PAGE = {}, LEAST_FOR_HUGE_PAGES = {} }};
#define PLAN_BYTES {}ULL
#define ARENA_BYTES {}ULL
#define WORKSPACE_BYTES {}ULL
static const struct place {{ int kind; size_t at; }} places$[] = {{{}}};
static const struct call {{ prepare_function* prepare; run_function* run; size_t plan; int first, count; }} calls$[] = {{
{}}};
)",
                                         declarations, program.calls.size(), most_arguments, target.threads,
                                         huge_page_bytes, least_bytes_for_huge_pages, plans.back(),
                                         program.arena_bytes, workspace_bytes, fmt::join(places, ", "), calls);
  return {tables + std::string(cpu_calls), {Compiler().compile_together(trees, target, prefix)}};
}

}  // namespace hone::model
