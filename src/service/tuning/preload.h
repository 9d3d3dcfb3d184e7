#pragma once

#include "backend/common/version.h"
#include "search/policy/policy.h"
#include "service/store/record.h"

namespace hone {

/// Marks the records of this key as measured, and seeds the population and the model with those that did not fail.
/// The best few from other versions of the code generator are proposed again instead, since their times are stale.
class PreloadRecords {
 public:
  PreloadRecords(RecordKey key, std::vector<Record> records, int codegen = codegen_version)
      : key_(std::move(key)), codegen_(codegen), records_(std::move(records)) {}
  /// `programs` are all that have been tried, where the records are only the best of them.
  void before_search(SearchPolicy& policy, const std::vector<std::string>& programs = {});

  int loaded() const { return loaded_; }

 private:
  RecordKey key_;
  int codegen_;
  std::vector<Record> records_;
  int loaded_ = 0;
};

}  // namespace hone
