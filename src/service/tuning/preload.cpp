#include "service/tuning/preload.h"

#include <algorithm>

namespace hone {

void PreloadRecords::before_search(SearchPolicy& policy, const std::vector<std::string>& programs) {
  constexpr int most_stale = 8;
  std::vector<Observation> measured;
  std::vector<const Record*> stale;
  for (const Record& record : records_) {
    if (record.key != key_) continue;
    if (record.codegen == codegen_) {
      measured.push_back({parse_trace(record.trace), record.outcome, record.seconds});
    } else if (record.outcome == Outcome::ok) {
      stale.push_back(&record);
    }
  }
  std::ranges::sort(
      stale, {}, [](const Record* record) { return std::pair(record->confirmed_seconds == 0, record->seconds); });
  stale.resize(std::min<size_t>(stale.size(), most_stale));
  for (const Record* record : stale) policy.suggest(parse_trace(record->trace));
  loaded_ = std::max(policy.tell(measured) + count_of(stale), count_of(programs));
  for (const std::string& program : programs) {
    if (std::ranges::count(stale, program, &Record::program) == 0)
      policy.rule_out(std::strtoull(program.c_str(), nullptr, 16));
  }
}

}  // namespace hone
