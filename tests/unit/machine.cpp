#include <catch2/catch.hpp>

#include "service/tuning/job_plan.h"
#include "support/files.h"
#include "support/shell.h"
#include "target/cgroups.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

CgroupLimits limits_under(const std::map<std::string, std::string>& files) {
  const ScratchFolder root;
  for (const auto& [path, text] : files) {
    create_directories(std::filesystem::path(root / path).parent_path());
    write_file(root / path, text + "\n");
  }
  return cgroup_limits(root / "");
}

}  // namespace

TEST_CASE("the tightest limit of a control group and its ancestors counts") {
  const CgroupLimits limits = limits_under({
      {"proc/self/cgroup", "0::/pods/pod:1/app"},
      {"proc/self/mountinfo", "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"},
      {"sys/fs/cgroup/pods/cpu.max", "800000 100000"},
      {"sys/fs/cgroup/pods/pod:1/cpu.max", "250000 100000"},
      {"sys/fs/cgroup/pods/pod:1/memory.max", "max"},
      {"sys/fs/cgroup/pods/pod:1/app/cpu.max", "max 100000"},
      {"sys/fs/cgroup/pods/pod:1/app/memory.max", "1073741824"},
      {"sys/fs/cgroup/pods/other/cpu.max", "10000 100000"},
  });
  CHECK(limits.cpus == 2.5);
  CHECK(limits.memory_bytes == 1 << 30);
}

TEST_CASE("a container's own part of a first-version hierarchy is found") {
  const CgroupLimits limits = limits_under({
      {"proc/self/cgroup", "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc/job"},
      {"proc/self/mountinfo",
       "1 0 0:1 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
       "2 0 0:2 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
      {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "100000"},
      {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "50000"},
      {"sys/fs/cgroup/memory/memory.limit_in_bytes", "4096"},
  });
  CHECK(limits.cpus == 2);
  CHECK(limits.memory_bytes == 4096);
  CHECK(limits_under({}).cpus == INFINITY);
}

TEST_CASE("weights have the room of every last cache that the threads use") {
  Target target = fixed_target();
  target.hardware.cores = 32;
  target.hardware.l3_count = 4;
  const auto is_cold = [&](int threads) {
    const JobSpec spec{.sources = {source_of("weight W: f32[8]\noutput Y[i < 8] = W[i]")},
                       .threads = threads,
                       .model = {{"/m.onnx", {}, target.hardware.l3_bytes * 3 / 2}}};
    return make_plan(spec, target.processor, make_machine(target.processor, target.hardware))
        .tasks[0]
        .target.cold_weights;
  };
  CHECK(is_cold(2));
  CHECK_FALSE(is_cold(32));
}

TEST_CASE("a shell reads a quoted word back as it was") {
  const std::string word = GENERATE("plain_1=N", "past + new=N", "?", "it's $HOME `id` \\ \"*\"", "");
  CHECK(run_program({"sh", "-c", "printf %s: " + shell_word(word)}).out == word + ":");
}

}  // namespace hone::test
