#include "target/cgroups.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

namespace hone {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> fields_of(const std::string& text, char separator) {
  std::vector<std::string> fields;
  std::istringstream stream(text);
  for (std::string field; std::getline(stream, field, separator);) fields.push_back(field);
  return fields;
}

/// By controller. That of version 2 has no name.
std::map<std::string, fs::path> own_groups(const fs::path& root) {
  std::map<std::string, fs::path> groups;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string number, controllers, path;
       std::getline(file, number, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    for (const std::string& controller : fields_of(controllers + ",", ',')) groups[controller] = path;
  }
  return groups;
}

/// No limit is written as "max" or as -1, and a file is missing where its controller is off.
void tighten(CgroupLimits& limits, const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) limits.cpus = std::min(limits.cpus, quota / period);
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    i64 bytes = 0;
    std::ifstream(group / name) >> bytes;
    if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  }
}

}  // namespace

CgroupLimits cgroup_limits(const fs::path& root) {
  const std::map<std::string, fs::path> groups = own_groups(root);
  CgroupLimits limits;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // As in proc(5): the fourth field is what is mounted, the fifth where, and the last three a type, a source and
    // options.
    const std::vector<std::string> fields = fields_of(line, ' ');
    if (fields.size() < 8 || !fields[fields.size() - 3].starts_with("cgroup")) continue;
    for (const std::string& controller :
         fields_of(fields[fields.size() - 3] == "cgroup2" ? "," : fields.back(), ',')) {
      if (!groups.contains(controller)) continue;
      fs::path group = root / fs::path(fields[4]).relative_path();
      tighten(limits, group);
      // A container may see only its own part of the hierarchy, mounted as if that were all.
      for (const fs::path& step : groups.at(controller).lexically_relative(fields[3])) {
        if (step == "..") break;
        tighten(limits, group /= step);
      }
    }
  }
  return limits;
}

}  // namespace hone
