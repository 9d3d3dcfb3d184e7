#include <csignal>
#include <set>

#include "tests/e2e/cli.h"

namespace hone::test {

TEST_CASE("a kernel is tuned, shown, listed and tuned further") {
  const Cli cli;
  const std::string kernel = cli.file("my product.hone", matmul(19, 33, 21));
  const Json job = cli.json({"tune", kernel, "--trials", "12", "--cold-cache"});
  CHECK(job["state"] == "finished");
  CHECK(job["stop_reason"] == "trials");
  const Json& task = job["tasks"][0];
  CHECK(task["name"] == "my_product");
  CHECK(task["flop"] == 2 * 19 * 33 * 21);
  CHECK(task["trials"] == 12);
  CHECK(task["failed"] == Json{{"build", 0}, {"crash", 0}, {"timeout", 0}, {"wrong", 0}});
  CHECK(task["baseline_seconds"] > 0);
  CHECK(task["history"].back()[1] == task["best_seconds"]);
  CHECK(cli.json({"status", "1"}) == job);
  CHECK(cli.json({"watch", "1"}) == job);
  CHECK(cli.json({"jobs"})["jobs"] == Json::array({job}));
  CHECK(cli.json({"status"})["devices"][0]["credits_in_use"] == 0);

  for (const auto& [form, text] :
       {std::pair("trace", "tensor=2"), {"loops", "sum="}, {"llvm", "define"}, {"asm", "hone_run:"}}) {
    CHECK_THAT(cli.run({"show", kernel, "--cold-cache", "--as", form}).out, Catch::Contains(text));
  }
  CHECK(cli.run({"show", kernel}).status == 1);

  const Finished again = cli.run({"tune", kernel, "--trials", "5", "--cold-cache"});
  CHECK_THAT(again.err, Catch::Contains("loaded 12 measured records"));
  std::set<std::string> programs;
  for (const char* id : {"1", "2"}) {
    const Json listed = cli.json({"trials", id});
    for (const Json& trial : listed["trials"]) programs.insert(trial["program"].get<std::string>());
  }
  CHECK(programs.size() == 17);
}

TEST_CASE("a time budget too short for any search still gives a result") {
  const Cli cli;
  const Json job =
      cli.json({"tune", cli.file("m.hone", matmul(400, 400, 400)), example("max_pool.hone"), "--time", "1ms"});
  CHECK(job["stop_reason"] == "time");
  CHECK(job["tasks"][0]["baseline_estimated"] == true);
  for (const Json& task : job["tasks"]) CHECK(task["best_seconds"] > 0);
}

TEST_CASE("Ctrl-C ends a tune with its best so far, and only detaches a watch") {
  const Cli cli;
  const std::string kernel = cli.file("m.hone", matmul(19, 33, 21));
  const Finished tune = cli.run({"tune", kernel, "--time", "1h", "--json", "-o", cli.path("out")}, [&](int pid) {
    cli.await_trials(1, 3);
    kill(pid, SIGINT);
  });
  CHECK(tune.status == 130);
  CHECK(Json::parse(tune.out)["stop_reason"] == "cancelled");
  CHECK(std::filesystem::exists(cli.path("out/libm.so")));

  CHECK(cli.json({"submit", kernel, "--time", "1h"})["job"] == 2);
  CHECK(cli.run({"watch", "2"},
                [&](int pid) {
                  cli.await_trials(2, 10);
                  kill(pid, SIGINT);
                })
            .status == 130);
  CHECK(cli.json({"status", "2"})["state"] == "running");
  CHECK(cli.json({"cancel", "2"})["state"] == "cancelled");
}

TEST_CASE("a job outlives its daemon, and ends at exactly its budget") {
  const Cli cli;
  const bool killed = GENERATE(false, true);
  cli.json({"submit", cli.file("m.hone", matmul(19, 33, 21)), "--trials", "60"});
  cli.await_trials(1, 5);
  if (killed) {
    kill(cli.json({"status"})["pid"].get<int>(), SIGKILL);
  } else {
    CHECK(cli.json({"stop"})["stopped"] == true);
    CHECK(cli.run({"status", "--no-start"}).status == 1);
  }
  CHECK(cli.json({"watch", "1"})["tasks"][0]["trials"] == 60);
  CHECK(cli.json({"trials", "1"})["trials"].size() == 60);
}

TEST_CASE("sampling writes distinct candidates, also for a processor that is not here") {
  const Cli cli;
#ifdef __x86_64__
  const char* target = "cpu:skylake-avx512";
#else
  const char* target = "cpu:neoverse-v1";
#endif
  const Json written = cli.json(
      {"sample", example("dense.hone"), "--count", "5", "--as", "asm", "--target", target, "-o", cli.path("out")});
  std::set<std::string> texts;
  for (const Json& path : written["files"]) texts.insert(read_file(path.get<std::string>()));
  CHECK(texts.size() == 5);
  CHECK(cli.json({"jobs"})["jobs"].empty());
}

TEST_CASE("a large kernel is ranked on slices, and its winner is checked whole") {
  const Cli cli;
  const std::string kernel = cli.file("m.hone", matmul(2200, 2200, 2200));
  const Json task = cli.json({"tune", kernel, "--trials", "3", "--time", "5s", "--threads", "1"})["tasks"][0];
  CHECK((task["sliced"] == task["trials"] && task["unchecked"] == 0));
  const Json trials = cli.json({"trials", "1"})["trials"];
  CHECK_THAT(trials[0]["trace"].get<std::string>(), Catch::Contains("sample "));
  for (const Json& trial : trials) CHECK(trial["checked"] == (trial["confirmed_seconds"] > 0));
}

TEST_CASE("the daemon has every core, whatever its first client was bound to") {
  const auto cores_of = [](const Cli& cli) { return cli.json({"status"})["devices"][0]["cores"]; };
  const Json all = cores_of(Cli());
  CHECK(cores_of(Cli({"OMP_PROC_BIND=true", "OMP_PLACES=cores"})) == all);
  const Cli cli;
  const Finished bound = run_program({"taskset", "-c", std::to_string(sched_getcpu()), sibling_program("hone"),
                                      "status", "--json", "--state", cli.state()});
  CHECK(Json::parse(bound.out)["devices"][0]["cores"] == all);
}

}  // namespace hone::test
