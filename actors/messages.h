#pragma once

#include "service/dispatch/credits.h"
#include "service/dispatch/dispatcher.h"
#include "service/store/store.h"
#include "service/tuning/session.h"
#include "trial/requests/model_work.h"

/// The payloads that are the actors' own. `protocols.h` says who answers what.
namespace hone::actors {

struct BuildOrder {
  i64 ticket = 0;
  BuildRequest request;
};
struct BuildReport {
  i64 ticket = 0;
  BuildResult result;
};
struct RunOrder {
  i64 ticket = 0;
  RunRequest request;
};
struct RunReport {
  i64 ticket = 0;
  RunResult result;
};
/// The owner of what clients ask for directly, which is no job's.
constexpr i64 no_job = 0;
constexpr i64 every_job = -1;
struct Withdraw {
  i64 owner = every_job;
  bool runs = false;  ///< Or else builds.
  int gpu = -1;       ///< As in a run's request.
};
struct AcquireCores {
  bool for_timing = false;
};
struct ReleaseCores {};

struct DeferTiming {
  bool begins = true;  ///< Or else it ends.
};

struct Enrol {
  i64 node = 0;
  Offer offer;
};
struct Leave {
  i64 node = 0;
};
struct ReserveCredits {
  i64 owner = 0;
  Need need;
  int most = 0;
};
struct RefundCredits {
  i64 owner = 0;
  int count = 0;
};
struct LendCredits {
  i64 owner = 0;
};
struct DropWork {
  i64 owner = 0;
};
struct PoolStatus {
  std::vector<MemberStatus> members;
  int queued = 0;
  int credits_in_use = 0;
};

struct Predict {
  int task = 0;
  std::vector<Features> candidates;
};
struct Scores {
  std::vector<double> values;
};
struct Train {
  int task = 0;
  std::vector<Sample> samples;
};

struct Fit {
  CostModel::Training training;
};

struct Fitted {
  CostModel::Swap swap;
};

struct Preload {
  int task = 0;
  RecordKey key;
  std::vector<Record> records;
  std::vector<Record> relatives;
  std::vector<std::string> programs = {};  ///< All that have been tried, if `records` omits some.
};
struct Propose {
  int task = 0;
  std::vector<Observation> observations;
  int count = 0;
  double seconds_each = 0;    ///< Allowed for choosing each candidate, or 0 for no limit.
  std::optional<Trace> seed;  ///< Decisions of a similar task, to try first.
};
struct Proposals {
  std::vector<Proposal> round;
  std::map<std::string, i64> rejected;  ///< Since the search began, by reason.
  double seconds = 0;
  bool is_enough = false;  ///< A plug-in wants the search to end.
};

/// The records of a key, best first. With a family, the winners of its other workloads instead.
struct FindRecords {
  RecordKey key;
  i64 limit = -1;
  std::string family;
  double flop = 0;
  double least_seconds = 0;  ///< See `Store::records_for`.
};
/// See `Store::recent`.
struct FindRecent {
  RecordKey key;
  i64 per_kernel = 0;
};
/// The best record of each key that the workload has, the latest first.
struct FindLatest {
  std::string workload;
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
  std::string checked_model = {};  ///< With this, those that have checked that model instead.
};
struct Jobs {
  std::vector<StoredJob> jobs;
};

struct Cancel {};
struct Suspend {};

}  // namespace hone::actors

// These alone travel between nodes.
HONE_WIRE(hone::actors::BuildOrder, x.ticket, x.request);
HONE_WIRE(hone::actors::BuildReport, x.ticket, x.result);
HONE_WIRE(hone::actors::RunOrder, x.ticket, x.request);
HONE_WIRE(hone::actors::RunReport, x.ticket, x.result);
HONE_WIRE(hone::actors::Withdraw, x.owner, x.runs, x.gpu);
