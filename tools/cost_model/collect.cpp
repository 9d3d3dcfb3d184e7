// Makes a corpus. It works without the daemon and checks no results, since it wants only times, and those of one
// kernel's schedules are best taken side by side.

#include <fmt/format.h>

#include <fstream>
#include <future>
#include <set>

#include "backend/cpu/processors.h"
#include "export/runtime/threads.h"
#include "search/cost/timing_slice.h"
#include "search/policy/policy.h"
#include "search/space/mutator.h"
#include "support/quantile.h"
#include "support/stopwatch.h"
#include "tools/cost_model/corpus.h"
#include "trial/worker/builder.h"
#include "trial/worker/loaded_candidate.h"
#include "trial/worker/loader.h"
#include "trial/worker/placement.h"

namespace hone::training {
namespace {

// A search follows its model, so it finds that model's mistakes. The corpus therefore has the present model's
// favourites, their neighbours, and what the rules draw with no model.
constexpr int favourites = 7;
constexpr int neighbours = 6;
constexpr int fresh_draws = 5;
/// A schedule that is expected to be this much slower than the first favourite teaches little, and is slow to time.
constexpr double most_slowdown = 3;
constexpr double longest_call_seconds = 0.02;
constexpr int timing_rounds = 7;
/// After these, a schedule that takes twice the best time is left. A first turn alone may be slow from page faults.
constexpr int rounds_for_all = 3;
constexpr double timing_turn_seconds = 0.6e-3;
/// Building uses every core and timing uses them alone, so the two take turns, with this many kernels for each
/// core.
constexpr int kernels_per_core = 6;

struct Built {
  Entry entry;
  std::vector<Artifact> artifacts;
};

std::vector<Candidate> spread_of(const Task& task, u64 seed) {
  Rng rng(seed);
  Space space(task);
  const MutatorSet mutators(task);
  const auto model = make_cost_model("trained", seed);
  const auto policy = make_evolutionary_policy(task, *model, seed);
  policy->set_effort(0);
  std::vector<Candidate> chosen = policy->ask(favourites);
  const int favoured = count_of(chosen);
  if (favoured == 0 || rough_seconds(chosen[0].tree, task.target) > longest_call_seconds) return {};
  const double slowest = most_slowdown * rough_seconds(chosen[0].tree, task.target);
  const auto add = [&](int count, const auto& draw) {
    constexpr int attempts = 100;
    const int wanted = count_of(chosen) + count;
    for (int attempt = 0; attempt < attempts && count_of(chosen) < wanted; ++attempt) {
      std::optional<Candidate> drawn = draw();
      if (drawn && std::ranges::count(chosen, drawn->hash, &Candidate::hash) == 0 &&
          rough_seconds(drawn->tree, task.target) < slowest)
        chosen.push_back(std::move(*drawn));
    }
  };
  add(neighbours, [&] {
    const std::optional<Decisions> decisions = mutators.apply(chosen[rng.below(favoured)].trace, rng);
    return decisions ? space.sample(rng, *decisions) : std::nullopt;
  });
  add(fresh_draws, [&] { return space.sample(rng); });
  return chosen;
}

void build_schedules(Builder& builder, Built& built) {
  Entry& entry = built.entry;
  const Task task = entry.task();
  for (Candidate& candidate : spread_of(task, std::random_device()())) {
    BuildResult result =
        builder.build({0, BuildRequest::Output::candidate, entry.source(), candidate.trace, task.target});
    if (result.outcome != Outcome::ok) continue;
    candidate.trace.decisions.clear();
    entry.schedules.push_back(to_text(candidate.trace));
    built.artifacts.push_back(std::move(result.artifact));
  }
}

/// Other load only ever adds time, so each schedule's best turn counts.
void time_schedules(Loader& loader, Built& built) {
  Entry& entry = built.entry;
  Bench bench(entry.source(), false, entry.threads);
  const RunRequest request{.threads = entry.threads, .cold_weights = entry.task().target.cold_weights};
  const auto loaded = mapped(built.artifacts, [&](const Artifact& artifact) {
    auto candidate = make_cpu_candidate(loader);
    candidate->enter(artifact, bench, request);
    return candidate;
  });
  entry.seconds.assign(loaded.size(), INFINITY);
  for (int round = 0; round < timing_rounds; ++round) {
    for (size_t at = 0; at < loaded.size(); ++at) {
      if (round >= rounds_for_all && entry.seconds[at] > 2 * std::ranges::min(entry.seconds)) continue;
      Measurement turn;
      loaded[at]->time_for(timing_turn_seconds, turn);
      entry.seconds[at] = std::min(entry.seconds[at], quantile_of(turn.times, 4));
    }
  }
}

}  // namespace

void collect(std::vector<Entry> kernels, const std::filesystem::path& corpus, double seconds) {
  const Stopwatch watch;
  const Hardware hardware = detect_hardware();
  const Processor own = describe_processor("");
  for (Entry& entry : kernels) {
    if (entry.processor.empty()) entry.processor = own.name;
    if (entry.threads == 0) entry.threads = hardware.cores;
    entry.machine = hardware.model;
    entry.cache_bytes = {hardware.l1_bytes, hardware.l2_bytes, hardware.l3_bytes};
  }
  const auto identity = [](const Entry& entry) {
    return std::tuple(entry.text, entry.sizes, entry.processor, entry.threads, entry.cold_weights, entry.machine);
  };
  std::set<decltype(identity(Entry()))> known;
  for (const Entry& entry : exists(corpus) ? read_entries(corpus) : std::vector<Entry>())
    known.insert(identity(entry));
  std::erase_if(kernels, [&](const Entry& entry) {
    return !known.insert(identity(entry)).second || !can_run(own, describe_processor(entry.processor));
  });

  std::ofstream out(corpus, std::ios::app);
  std::vector<Builder> builders(hardware.cores);
  Loader loader;
  bind_threads_to_cores();
  for (size_t done = 0; done < kernels.size() && watch.seconds() < seconds;) {
    std::vector<Built> batch;
    for (; done < kernels.size() && count_of(batch) < kernels_per_core * hardware.cores; ++done)
      batch.push_back({std::move(kernels[done])});
    std::atomic<size_t> next = 0;
    auto building = mapped(numbers_below(hardware.cores), [&](int core) {
      return std::async(std::launch::async, [&, core] {
        hone_place_worker(core, hardware.cores);
        for (size_t at = next++; at < batch.size(); at = next++) build_schedules(builders[core], batch[at]);
      });
    });
    for (std::future<void>& each : building) each.get();
    for (Built& built : batch) {
      if (built.artifacts.size() < 2) continue;
      time_schedules(loader, built);
      out << nlohmann::json(built.entry).dump() << '\n';
    }
    if (!out.flush()) throw std::runtime_error("cannot write " + corpus.string());
    fmt::print(stderr, "\r{} of {} kernels", done, kernels.size());
  }
  fmt::print(stderr, "\n");
}

}  // namespace hone::training
