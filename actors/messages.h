#pragma once

#include "measure/wire.h"
#include "store/store.h"
#include "tuning/session.h"

/// The payloads that are the actors' own. `protocols.h` says who answers what.
namespace hone::actors {

struct AcquireCores {
  bool for_timing = false;
};
struct ReleaseCores {
  bool for_timing = false;
};
struct ReserveCredits {
  int count = 0;
};
struct RefundCredits {
  int count = 0;
};
struct DropWork {
  i64 owner = 0;
};
struct PoolStatus {
  int workers = 0;
  int busy = 0;
  int queued = 0;
  int credits = 0;
  int credits_in_use = 0;
};

struct Predict {
  std::vector<Features> candidates;
};
struct Scores {
  std::vector<double> values;
};
struct Train {
  std::vector<Sample> samples;
};

struct Preload {
  RecordKey key;
  std::vector<Record> records;
  std::vector<Record> relatives;
};
struct Propose {
  std::vector<Observation> observations;
  int count = 0;
};
struct Proposals {
  std::vector<Proposal> round;
  std::map<std::string, i64> rejected;  ///< Since the search began, by reason.
  double seconds = 0;
};

/// The records of a key, best first. With a family, the winners of its other workloads instead.
struct FindRecords {
  RecordKey key;
  i64 limit = -1;
  std::string family;
  double flop = 0;
};
struct ListRecords {
  i64 job = 0;
  i64 after_id = 0;
  i64 limit = 0;
};
struct MergeRecords {
  std::vector<Record> records;
};
struct SaveProgress {
  JobStatus status;
  std::vector<Record> records;
};
struct FindJobs {
  i64 id = 0;
  bool unfinished_only = false;
};
struct Jobs {
  std::vector<StoredJob> jobs;
};

struct AwaitJob {
  double seconds = 0;
};
struct Cancel {
  i64 job = 0;
};

}  // namespace hone::actors

HONE_WIRE(hone::JobSpec, x.sources, x.target, x.threads, x.cold_cache, x.seconds, x.trials, x.seed, x.strategy,
          x.cost_model);
HONE_WIRE(hone::TaskStatus, x.name, x.flop, x.trials, x.failed, x.cut, x.preloaded, x.rejected, x.baseline_seconds,
          x.best_seconds, x.baseline_estimated, x.history);
HONE_WIRE(hone::JobStatus, x.job, x.state, x.stop_reason, x.error, x.seconds, x.time_budget, x.trial_budget,
          x.tasks, x.spent);
HONE_WIRE(hone::RecordKey, x.workload, x.processor, x.threads, x.cold_cache);
HONE_WIRE(hone::Record, x.key, x.codegen, x.program, x.trace, x.outcome, x.message, x.seconds, x.times,
          x.confirmed_seconds, x.kernel, x.family, x.flop, x.node, x.device, x.unix_time);
HONE_WIRE(hone::RecordPage, x.records, x.last_id);
HONE_WIRE(hone::StoredJob, x.id, x.ended, x.spec, x.status);
HONE_WIRE(hone::Features, x.width, x.values, x.prior_cycles);
HONE_WIRE(hone::Sample, x.features, x.seconds);
HONE_WIRE(hone::Observation, x.trace, x.outcome, x.seconds);
HONE_WIRE(hone::Proposal, x.trace, x.program);
HONE_WIRE(hone::actors::AcquireCores, x.for_timing);
HONE_WIRE(hone::actors::ReleaseCores, x.for_timing);
HONE_WIRE(hone::actors::ReserveCredits, x.count);
HONE_WIRE(hone::actors::RefundCredits, x.count);
HONE_WIRE(hone::actors::DropWork, x.owner);
HONE_WIRE(hone::actors::PoolStatus, x.workers, x.busy, x.queued, x.credits, x.credits_in_use);
HONE_WIRE(hone::actors::Predict, x.candidates);
HONE_WIRE(hone::actors::Scores, x.values);
HONE_WIRE(hone::actors::Train, x.samples);
HONE_WIRE(hone::actors::Preload, x.key, x.records, x.relatives);
HONE_WIRE(hone::actors::Propose, x.observations, x.count);
HONE_WIRE(hone::actors::Proposals, x.round, x.rejected, x.seconds);
HONE_WIRE(hone::actors::FindRecords, x.key, x.limit, x.family, x.flop);
HONE_WIRE(hone::actors::ListRecords, x.job, x.after_id, x.limit);
HONE_WIRE(hone::actors::MergeRecords, x.records);
HONE_WIRE(hone::actors::SaveProgress, x.status, x.records);
HONE_WIRE(hone::actors::FindJobs, x.id, x.unfinished_only);
HONE_WIRE(hone::actors::Jobs, x.jobs);
HONE_WIRE(hone::actors::AwaitJob, x.seconds);
HONE_WIRE(hone::actors::Cancel, x.job);
