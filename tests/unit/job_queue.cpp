#include "service/tuning/job_queue.h"

#include <catch2/catch.hpp>

#include "service/tuning/journal.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

Offer node_with(const std::string& instruction_set, const std::string& model) {
  return {.machine = make_machine(fixed_target(2, instruction_set).processor,
                                  {.model = model, .cores = 2, .memory_bytes = 1 << 30}),
          .credits = 1};
}

JobQueue::Entry& enqueue(JobQueue& queue, JobSpec spec, const std::string& instruction_set = "x86-64-v3") {
  spec.sources = {source_of(matmul(4, 4, 4))};
  const JobPlan plan =
      make_plan(spec, fixed_target(2, instruction_set).processor, node_with("x86-64-v3", "home").machine);
  const i64 id = count_of(queue.jobs) + 1;
  queue.has_builders = true;
  return queue.jobs[id] = {plan, initial_status(id, plan)};
}

}  // namespace

TEST_CASE("a job that waits says why") {
  JobQueue queue(1);
  queue.devices = {node_with("x86-64-v3", "home")};
  enqueue(queue, {});
  enqueue(queue, {.priority = 5}).held = true;
  enqueue(queue, {.priority = 1});
  enqueue(queue, {.priority = 1});
  enqueue(queue, {.target = "cpu:wide"}, "x86-64-v4");
  CHECK(queue.decide() == std::map<i64, std::string>{{1, "job 3 has a higher priority"},
                                                     {2, "it was paused"},
                                                     {3, ""},
                                                     {4, "the daemon runs 1 job(s) at a time"},
                                                     {5, "no worker can run cpu:wide, which needs x86-64-v4"}});
}

TEST_CASE("a job that has run stays with its kind of processor") {
  JobQueue queue(1);
  queue.devices = {node_with("x86-64-v3", "other")};
  JobStatus& status = enqueue(queue, {.target = "cpu:x86-64"}).status;
  CHECK(queue.decide().at(1).empty());
  status.processor = node_with("x86-64-v3", "first").machine.kind;
  CHECK_THAT(queue.decide().at(1), Catch::StartsWith("no worker has") && Catch::Contains("first"));
}

TEST_CASE("only what is stored is shown, and a job's time stands still while the store fails") {
  JobStatus status{.state = JobState::running, .seconds = 5, .tasks = {{}}};
  Journal journal(status, 100);
  status.tasks[0].trials = 1;
  journal.add({{}});
  journal.begin_save(status, 101);
  CHECK(journal.failed("the disk is full", 101));
  CHECK(journal.shown(150).trials() == 0);
  CHECK(journal.shown(150).state == JobState::paused);
  CHECK_FALSE(journal.has_room());
  CHECK(journal.begin_save(status, 200).size() == 1);
  journal.saved(200);
  CHECK(journal.shown(201).trials() == 1);
  CHECK(journal.shown(201).seconds == 7);
}

}  // namespace hone::test
