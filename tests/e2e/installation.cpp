#include "hone/client.h"
#include "tests/e2e/daemon.h"

namespace hone::test {

TEST_CASE("the public client steers jobs, and reports bad input") {
  const Cli cli;
  CHECK_THROWS_WITH(Client(cli.state(), false), Catch::Contains("no daemon serves"));
  Client client(cli.state());
  const auto kernel = Client::Kernel::read(example("dense.hone"), {{"M", 4}});
  const auto job = client.submit({kernel}, {.seconds = 3600});
  await([&] { return client.status(job).tasks.at(0).best_seconds > 0; });
  client.pause(job);
  CHECK(client.jobs().at(0).state == "paused");
  client.resume(job);
  client.cancel(job);
  CHECK(client.wait(job).state == "cancelled");
  CHECK_THAT(client.show(kernel, {}, "llvm"), Catch::Contains("define"));
  CHECK(Json::parse(client.call("job", R"({"job": 1})"))["state"] == "cancelled");
  CHECK_THROWS_AS(client.submit({{"bad.hone", "output"}}, {}), InputError);
}

// A program that is built without sanitizers cannot load a library that was built with them.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE(
    "an installation serves find_package, tunes with plug-ins, exports and completes commands, wherever it is "
    "moved") {
  const Cli cli;
  const auto succeed = [&](const std::vector<std::string>& command) {
    const Finished finished = run_program(command, {"HONE_STATE=" + cli.state()});
    INFO(finished.out << finished.err);
    REQUIRE(finished.status == 0);
    return finished.out;
  };
  succeed({"cmake", "--install", HONE_BINARY_DIR, "--prefix", cli.path("first")});
  const std::string prefix = cli.path("moved");
  std::filesystem::rename(cli.path("first"), prefix);
  succeed({"cmake", "-G", "Ninja", "-S", prefix + "/share/hone/examples/client", "-B", cli.path("build"),
           "-DCMAKE_PREFIX_PATH=" + prefix});
  succeed({"cmake", "--build", cli.path("build")});
  CHECK_THAT(
      succeed({cli.path("build/tune_kernel"), prefix + "/share/hone/examples/max_pool.hone", cli.path("out")}),
      Catch::Contains("libmax_pool.so"));
  succeed({"cmake", "-G", "Ninja", "-S", prefix + "/share/hone/examples/plugins/cpp", "-B", cli.path("plugin"),
           "-DCMAKE_PREFIX_PATH=" + prefix});
  succeed({"cmake", "--build", cli.path("plugin")});
  const Json tuned =
      Json::parse(succeed({prefix + "/bin/hone", "tune", prefix + "/share/hone/examples/dense.hone", "--trials",
                           "3", "--json", "--plugin", cli.path("plugin/libwhole_tiles.so"), "--plugin",
                           prefix + "/share/hone/examples/plugins/trade_tiles.py"}));
  CHECK(tuned["tasks"][0]["rejected"]["whole tiles"] > 0);
  CHECK(tuned["plugins"].size() == 2);
  const char* complete = R"(source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _hone; echo "${COMPREPLY[@]}")";
  const std::string script = prefix + "/share/bash-completion/completions/hone";
  CHECK(succeed({"bash", "-c", complete, script, prefix + "/bin/hone", "cluster", "in"}) == "init invite\n");
  CHECK(succeed({"bash", "-c", complete, script, prefix + "/bin/hone", "tune", "--pri"}) == "--priority\n");
  CHECK(succeed({"bash", "-c", complete, script, prefix + "/bin/hone", "tune", "-q", "--cost-model", "x"}) ==
        "xgboost xgboost-alone\n");
  CHECK(succeed({"bash", "-c", complete, script, prefix + "/bin/hone", "show", "--target", "cu"}) ==
        "cuda cuda:\n");
  CHECK(succeed({"bash", "-c", complete, script, prefix + "/bin/honed", "--jo"}) == "--join\n");
  CHECK(succeed({prefix + "/bin/hone", "--completion"}).starts_with(read_file(script)));
}
#endif

}  // namespace hone::test
