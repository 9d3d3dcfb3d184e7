#include "service/store/winners.h"

#include <regex>

#include "support/errors.h"
#include "support/ranges.h"
#include "target/gpu.h"
#include "target/instructions.h"

namespace hone {
namespace {

constexpr int most_threads = 1024;

/// Its words go into a header's comment and to the compiler, so only known ones are taken.
Processor processor_in(const Json& fields) {
  Processor processor{fields.at("triple"), fields.at("cpu"), fields.at("instruction_set"), fields.at("extensions")};
  static const std::regex known(R"((x86_64-[a-z-]+ x86-64(-v[234])?|aarch64-[a-z-]+ neon) [\w.-]+)"
                                R"(|hexagon-[a-z-]+ hvx hexagonv\d+|nvptx64-nvidia-cuda cuda sm_\d+)");
  const std::string words =
      fmt::format("{:.40} {:.40} {:.40}", processor.triple, processor.instruction_set, processor.name);
  const bool is_whole =
      words.size() == processor.triple.size() + processor.instruction_set.size() + processor.name.size() + 2;
  const auto is_known = [&](const std::string& extension) {
    return contains(known_extensions(processor.architecture()), extension);
  };
  if (!is_whole || !std::regex_match(words, known) || !std::ranges::all_of(processor.extensions, is_known))
    throw InputError("a winner is for a processor that Hone does not know");
  return processor;
}

template <class T>
T& entry_for(std::vector<T>& entries, T wanted, std::string T::* key) {
  const auto found = std::ranges::find(entries, wanted.*key, key);
  return found != entries.end() ? *found : entries.emplace_back(std::move(wanted));
}

}  // namespace

TargetSchedules TargetWinners::schedules() const {
  TargetSchedules all{processor.is_gpu() ? make_cuda_target(processor, typical_gpu(processor.name).hardware)
                                         : make_cpu_target(processor, {.l2_bytes = l2_bytes}, threads)};
  for (const Record& record : records) all.schedules[record.key.workload] = parse_trace(record.trace);
  return all;
}

std::string to_record_file(const Winners& winners) {
  std::string text;
  for (const TargetWinners& each : winners.targets) {
    for (const Record& record : each.records) {
      Json line = Json::parse(to_line(record));
      for (const char* field : {"times", "message", "node", "device", "unix_time", "predicted_seconds",
                                "job_seconds", "build_seconds", "run_seconds"})
        line.erase(field);
      line["export"] = {{"name", winners.name},
                        {"sizes", winners.sizes},
                        {"plain_arithmetic", winners.plain_arithmetic},
                        {"target", each.target},
                        {"triple", each.processor.triple},
                        {"cpu", each.processor.name},
                        {"instruction_set", each.processor.instruction_set},
                        {"extensions", each.processor.extensions},
                        {"l2_bytes", each.l2_bytes}};
      if (!winners.ranges.empty()) line["export"]["ranges"] = winners.ranges;
      if (winners.context > 0) line["export"]["context"] = winners.context;
      if (winners.quantize_activations) line["export"]["quantize_activations"] = true;
      text += to_text(line) + "\n";
    }
  }
  return text;
}

std::vector<Winners> parse_winners(const std::vector<std::string>& lines) {
  std::vector<Winners> all;
  for (const std::string& line : lines) {
    Record record = parse_record(line);
    const Json fields = Json::parse(line).value("export", Json());
    if (fields.is_null()) continue;
    if (record.outcome != Outcome::ok || record.key.threads < 1 || record.key.threads > most_threads)
      throw InputError("a winner has failed, or has an impossible number of threads");
    try {
      Winners& winners = entry_for(all,
                                   {fields.at("name"), fields.at("sizes"), fields.at("plain_arithmetic"),
                                    fields.value("ranges", SizeRanges()), fields.value("context", i64{0}),
                                    fields.value("quantize_activations", false)},
                                   &Winners::name);
      entry_for(winners.targets,
                {fields.at("target"), processor_in(fields), record.key.threads, fields.at("l2_bytes")},
                &TargetWinners::target)
          .records.push_back(std::move(record));
    } catch (const Json::exception& error) {
      throw input_error("a winner's field 'export' is damaged: {}", error.what());
    }
  }
  return all;
}

}  // namespace hone
