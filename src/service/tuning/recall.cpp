#include "service/tuning/recall.h"

#include <cmath>

#include "hone/error.h"
#include "kernel/language/parse.h"
#include "search/cost/trained_model.h"
#include "support/hash.h"

namespace hone {
namespace {

/// A record has only the key of its kernel. The text is in its job.
std::map<std::string, Kernel> kernels_by_key(const std::vector<std::string>& specs) {
  std::map<std::string, Kernel> kernels;
  for (const std::string& spec : specs) {
    for (const Source& source : Json::parse(spec).get<JobSpec>().sources) {
      try {
        Kernel kernel = parse_kernel(source);
        const std::string key = kernel.key();
        kernels.try_emplace(key, std::move(kernel));
      } catch (const InputError&) {
        continue;  // Another job's kernel must not fail this one.
      }
    }
  }
  return kernels;
}

}  // namespace

bool learns_from_other_kernels(const JobPlan& plan) {
  return plan.spec.cost_model == "xgboost" && plan.is_timed_by_hone() && !plan.tasks[0].target.is_gpu();
}

void recall(const RecordPage& recent, const Target& target, Experience& experience) {
  const std::map<std::string, Kernel> kernels = kernels_by_key(recent.specs);
  const TrainedModel& model = trained_model_for(target.processor);
  Target then = target;
  for (const Record& record : recent.records) {
    const auto kernel = kernels.find(record.key.workload);
    LoopTree tree;
    if (kernel == kernels.end() || !kernel->second.sizes.empty() || !std::isnormal(record.seconds) ||
        replay(kernel->second, parse_trace(record.trace), tree) != Rejection::none)
      continue;
    then.threads = record.key.threads;
    then.cold_weights = record.key.cold_weights;
    const u64 task = XXH3_64bits_withSeed(kernel->first.data(), kernel->first.size(),
                                          2 * then.threads + (then.cold_weights ? 1 : 0));
    experience.add(task, model.predict(tree, estimate(tree, then), then), record.seconds);
  }
  if (const CostModel::Training training = experience.begin_training()) training()();
}

}  // namespace hone
