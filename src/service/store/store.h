#pragma once

#include <map>

#include "service/store/record.h"
#include "service/store/sqlite.h"

namespace hone {

/// Records in the order in which they were stored. The next page starts after `last_id`.
struct RecordPage {
  std::vector<Record> records;
  i64 last_id = 0;
  /// By code generator, where a key has more records than were read: the programs that have been tried.
  std::map<int, std::vector<std::string>> programs = {};
  std::vector<std::string> specs = {};  ///< From `recent`: those of the records' jobs, which have their kernels.
};

/// What the daemon needs to show a job, or take it up again. The store does not look inside the two documents.
struct StoredJob {
  i64 id = 0;
  bool ended = false;
  std::string spec;
  std::string status;
  std::string checked_model = {};  ///< The digest of its model, once that has passed or failed its check.
};

/// The SQLite database of jobs and trial records, from which searches resume and libraries are exported. Every
/// write is one transaction, so a crash loses nothing that was reported. store.cpp has the schema, as its
/// migrations.
class Store {
 public:
  /// Creates the database, or brings an older one up to date. Throws if a later version wrote it.
  explicit Store(const std::filesystem::path& path);

  static int schema_version();

  /// Gives how many were new.
  i64 merge(const std::vector<Record>& records);
  /// Stores a job's trials together with its status, so that the two always agree. A known record is overwritten by
  /// a failure, a win or a time over twice its own. A confirmed winner replaces the earlier ones of its key.
  void save_progress(const StoredJob& job, const std::vector<Record>& records);
  i64 add_job(const std::string& spec);

  /// The best few hundred of each code generator, the newest first: winners, then the rest by time, then failures.
  /// Those faster than `least_seconds`, which is impossible, come last. All have been through `heal`.
  RecordPage records_for(const RecordKey& key, double least_seconds = 0);
  /// The winners of other workloads of a family on the same processor, nearest in size first.
  std::vector<Record> relatives(const RecordKey& key, const std::string& family, double flop, i64 limit);
  /// The first few good trials of each kernel that was lately timed as this key is, with warm or with cold weights.
  RecordPage recent(RecordKey key, int codegen, i64 per_kernel);
  /// On any machine and with any code generator, the latest first.
  std::vector<Record> best_of_each_key(const std::string& workload);
  /// Of one job, or of all for job 0.
  RecordPage page(i64 job, i64 after_id, i64 limit);
  /// One job, or all for id 0.
  std::vector<StoredJob> jobs(i64 id, bool unfinished_only = false);
  /// The jobs that have checked the model with this digest.
  std::vector<StoredJob> checks_of(const std::string& model);

 private:
  void migrate();
  /// Each key of the workload with each of its code generators.
  std::vector<std::pair<RecordKey, int>> groups_of(const std::string& workload);
  RecordPage ranked(const RecordKey& key, int codegen, int standing, std::pair<double, double> times, i64 limit);
  std::vector<StoredJob> select_jobs(const std::string& test, const std::vector<Sqlite::Value>& parameters);
  i64 insert(Record record, const Sqlite::Value& job, const std::string& on_conflict);
  RecordPage select(const std::string& clauses, const std::vector<Sqlite::Value>& parameters);

  Sqlite db_;
};

}  // namespace hone
