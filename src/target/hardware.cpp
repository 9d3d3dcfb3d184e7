#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwloc.h>

#include <algorithm>
#include <memory>

#include "target/cgroups.h"
#include "target/target.h"

namespace hone {
namespace {

std::string model_of(hwloc_obj_t package) {
  std::vector<std::string> parts;
  // Virtual machines often share one marketing name, so the numbers are part of the identity.
  for (const char* key : {"CPUModel", "CPUFamilyNumber", "CPUModelNumber", "CPUImplementer", "CPUPart"}) {
    if (const char* value = hwloc_obj_get_info_by_name(package, key)) parts.emplace_back(value);
  }
  return fmt::format("{}", fmt::join(parts, "/"));
}

std::shared_ptr<hwloc_topology> allowed_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw std::runtime_error("cannot start hwloc");
  std::shared_ptr<hwloc_topology> owner(topology, hwloc_topology_destroy);
  hwloc_topology_set_flags(topology,
                           HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  if (hwloc_topology_load(topology) != 0) throw std::runtime_error("cannot read the machine's topology");
  return owner;
}

}  // namespace

std::vector<std::vector<int>> allowed_cores() {
  const auto topology = allowed_topology();
  std::vector<std::vector<int>> cores;
  for (hwloc_obj_t core = nullptr; (core = hwloc_get_next_obj_by_type(topology.get(), HWLOC_OBJ_CORE, core));) {
    std::vector<int>& cpus = cores.emplace_back();
    for (int cpu = -1; (cpu = hwloc_bitmap_next(core->cpuset, cpu)) >= 0;) cpus.push_back(cpu);
  }
  return cores;
}

Hardware detect_hardware() {
  const auto owner = allowed_topology();
  hwloc_topology_t topology = owner.get();
  const auto first = [&](hwloc_obj_type_t type) { return hwloc_get_obj_by_type(topology, type, 0); };
  const auto read_cache = [&](hwloc_obj_type_t type, i64& bytes) {
    if (const hwloc_obj* cache = first(type); cache && cache->attr->cache.size > 0) {
      bytes = static_cast<i64>(cache->attr->cache.size);
    }
  };
  Hardware hardware;
  hardware.model = model_of(first(HWLOC_OBJ_PACKAGE) ? first(HWLOC_OBJ_PACKAGE) : hwloc_get_root_obj(topology));
  hardware.cores = std::max(1, hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE));
  hardware.threads = std::max(1, hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU));
  hardware.memory_bytes = static_cast<i64>(hwloc_get_root_obj(topology)->total_memory);
  // Threads beyond a quota would only be stopped for the rest of each period.
  const CgroupLimits limits = cgroup_limits();
  for (int* count : {&hardware.cores, &hardware.threads})
    *count = static_cast<int>(std::clamp<double>(limits.cpus, 1, *count));
  hardware.memory_bytes = std::min(hardware.memory_bytes, limits.memory_bytes);
  read_cache(HWLOC_OBJ_L1CACHE, hardware.l1_bytes);
  read_cache(HWLOC_OBJ_L2CACHE, hardware.l2_bytes);
  read_cache(HWLOC_OBJ_L3CACHE, hardware.l3_bytes);
  hardware.l3_count = std::max(1, hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_L3CACHE));
  return hardware;
}

}  // namespace hone
