#pragma once

#include "codegen/version.h"
#include "search/policy.h"
#include "store/record.h"

namespace hone {

/// Runs once, before a search.
class SearchCallback {
 public:
  virtual ~SearchCallback() = default;
  virtual void before_search(SearchPolicy& policy) = 0;
};

/// Marks the records of this key as measured, and seeds the population and the model with those that did not fail.
/// The best few from other versions of the code generator are proposed again instead, since their times are stale.
class PreloadRecords : public SearchCallback {
 public:
  PreloadRecords(RecordKey key, std::vector<Record> records, int codegen = codegen_version)
      : key_(std::move(key)), codegen_(codegen), records_(std::move(records)) {}
  void before_search(SearchPolicy& policy) override;

  int loaded() const { return loaded_; }

 private:
  RecordKey key_;
  int codegen_;
  std::vector<Record> records_;
  int loaded_ = 0;
};

/// Proposes the safe schedule, so that there is a result however soon the job ends.
class StartSafely : public SearchCallback {
 public:
  void before_search(SearchPolicy& policy) override { policy.suggest(safe_schedule(policy.task())); }
};

/// Proposes the winners of similar workloads, fitted to this one.
class AdaptRelatives : public SearchCallback {
 public:
  explicit AdaptRelatives(std::vector<Record> winners) : winners_(std::move(winners)) {}
  void before_search(SearchPolicy& policy) override;

 private:
  std::vector<Record> winners_;
};

}  // namespace hone
