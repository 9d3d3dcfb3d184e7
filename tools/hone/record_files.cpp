#include "tools/hone/record_files.h"

#include <spdlog/spdlog.h>

#include <sstream>

#include "hone/error.h"
#include "service/store/record.h"
#include "support/files.h"

namespace hone::cli {
namespace {

constexpr size_t batch_bytes = 1 << 20;
constexpr size_t most_file_bytes = size_t{2} << 30;
constexpr size_t most_warnings = 100;

/// Without a byte order mark, and with LF for each kind of line end.
std::string normalized(std::string text, const std::string& path) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw InputError(path + " is UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace

i64 for_each_record(Connection& client, std::optional<i64> job, i64 after,
                    const std::function<void(const std::string&)>& visit) {
  for (;;) {
    Json request{{"after", after}};
    if (job) request["job"] = *job;
    const Json page = client.call("records", request);
    if (page["lines"].empty()) return after;
    for (const Json& line : page["lines"]) visit(line.get<std::string>());
    after = page["last"];
  }
}

Json import_records(Connection& client, const std::vector<std::string>& paths, std::vector<std::string>* winners) {
  i64 valid = 0;
  i64 added = 0;
  Json damaged = Json::array();
  for (const std::string& path : paths) {
    const i64 valid_before = valid;
    const size_t damaged_before = damaged.size();
    std::istringstream file(normalized(read_file(path, most_file_bytes), path));
    for (size_t first_line = 1; file;) {
      std::vector<std::string> lines;
      size_t bytes = 0;
      for (std::string line; bytes < batch_bytes && std::getline(file, line); bytes += lines.back().size() + 16) {
        lines.push_back(line.substr(0, max_record_bytes + 1));
      }
      const Json result = client.call("import", {{"lines", lines}});
      valid += result["valid"].get<i64>();
      added += result["added"].get<i64>();
      for (const Json& fault : result["damaged"]) {
        const size_t line = first_line + fault["index"].get<size_t>();
        if (damaged.size() < most_warnings)
          spdlog::warn("{}:{}: skipped: {}", path, line, fault["message"].get<std::string>());
        damaged.push_back({{"file", path}, {"line", line}, {"message", fault["message"]}});
      }
      first_line += lines.size();
      // In the text of another field, the quotes would be escaped.
      const auto is_winner = [](const std::string& line) { return line.find("\"export\":") != std::string::npos; };
      if (winners) std::ranges::copy_if(lines, std::back_inserter(*winners), is_winner);
    }
    if (valid == valid_before && damaged.size() > damaged_before) throw InputError(path + " holds no valid record");
  }
  return {{"records", valid}, {"added", added}, {"damaged", damaged}};
}

}  // namespace hone::cli
