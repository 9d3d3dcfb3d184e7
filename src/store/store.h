#pragma once

#include "store/record.h"
#include "store/sqlite.h"

namespace hone {

/// Records in the order in which they were stored. The next page starts after `last_id`.
struct RecordPage {
  std::vector<Record> records;
  i64 last_id = 0;
};

/// What the daemon needs to show a job, or take it up again. The store does not look inside the two documents.
struct StoredJob {
  i64 id = 0;
  bool ended = false;
  std::string spec;
  std::string status;
};

class Store {
 public:
  /// Creates the database, or brings an older one up to date. Throws if a later version wrote it.
  explicit Store(const std::filesystem::path& path);

  static int schema_version();

  /// Gives how many were new.
  i64 merge(const std::vector<Record>& records);
  /// Stores a job's trials together with its status, so that the two always agree. A record that is known already
  /// takes the new verdict, and one that is confirmed unseats the earlier winners of its key.
  void save_progress(const StoredJob& job, const std::vector<Record>& records);
  i64 add_job(const std::string& spec);

  /// Winners first, then by time; failures last.
  std::vector<Record> records_for(const RecordKey& key, i64 limit = -1);
  /// The winners of other workloads of a family on the same processor, nearest in size first.
  std::vector<Record> relatives(const RecordKey& key, const std::string& family, double flop, i64 limit);
  /// The latest good record, if any, whose processor starts with the key's. With 0 threads, any count will do.
  std::vector<Record> latest_on_any_machine(const RecordKey& key);
  /// Of one job, or of all for job 0.
  RecordPage page(i64 job, i64 after_id, i64 limit);
  /// One job, or all for id 0.
  std::vector<StoredJob> jobs(i64 id, bool unfinished_only = false);

 private:
  void migrate();
  i64 insert(const Record& record, const Sqlite::Value& job, const std::string& on_conflict);
  RecordPage select(const std::string& clauses, const std::vector<Sqlite::Value>& parameters);

  Sqlite db_;
};

}  // namespace hone
