#include "actors/local_executor.h"

#include <unistd.h>

#include "actors/ask.h"
#include "hone/error.h"

namespace hone::actors {
namespace {

constexpr int most_default_builders = 8;
/// A GPU takes a small fraction of the time that its code takes to build.
constexpr int most_default_gpu_builders = 32;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

LocalExecutor::LocalExecutor(caf::actor_system& system, const Settings& settings)
    : system_(system),
      programs_(settings.programs.empty() ? sibling_program("") : std::filesystem::path(settings.programs)) {
  const Hardware hardware = detect_hardware();
  // Even a node that lends none needs a builder, since only they know LLVM's processors and load CUDA.
  const auto first_builder = std::make_shared<BuilderProcess>(programs_ / "hone-builder");
  if (settings.cuda) {
    const BuildResult asked = first_builder->build({.output = BuildRequest::Output::gpus}, [] { return false; });
    cuda_ = asked.outcome == Outcome::ok ? asked.cuda : CudaSupport{{}, asked.message, asked.message};
  }
  const int wanted_builders =
      std::min(hardware.threads, cuda_.gpus.empty() ? most_default_builders : most_default_gpu_builders);
  offer_ = {.node = host_name(),
            .builders = settings.builders < 0 ? wanted_builders : settings.builders,
            .credits = settings.device ? settings.credits : 0,
            .builds_cuda = cuda_.without_compiler.empty(),
            .gpus = cuda_.gpus};
  offer_.gpu_credits = settings.gpu_credits > 0 ? settings.gpu_credits : default_gpu_credits(offer_.builders);

  std::vector<BuildFunction> builders{std::bind_front(&BuilderProcess::build, first_builder)};
  while (count_of(builders) < offer_.builders)
    builders.emplace_back(
        std::bind_front(&BuilderProcess::build, std::make_shared<BuilderProcess>(programs_ / "hone-builder")));
  std::vector<RunFunction> runners;
  for (const Offer& device : offer_.devices()) {
    runners.emplace_back([child = std::make_shared<RunnerProcess>(programs_ / "hone-runner"),
                          name = device.device_name()](const RunRequest& request, const Abandon& abandon) {
      RunResult result = child->run(request, abandon);
      result.device = name;
      return result;
    });
  }
  actor_ = spawn_executor(system, builders, settings.device ? runners[0] : nullptr, settings.credits,
                          {runners.begin() + 1, runners.end()});
  offer_.machine = make_machine(processor(""), hardware);
}

LocalExecutor::~LocalExecutor() { caf::anon_send_exit(actor_, caf::exit_reason::user_shutdown); }

BuildResult LocalExecutor::build(BuildRequest request) {
  request.owner = no_job;
  BuildResult result = ask<BuildReport>(system_, actor_, BuildOrder{0, std::move(request)}).result;
  if (result.input_at_fault) throw InputError(result.message);
  if (result.outcome == Outcome::dropped) throw std::runtime_error("the daemon is stopping");
  if (result.outcome != Outcome::ok) throw std::runtime_error(result.message);
  return result;
}

Processor LocalExecutor::processor(const std::string& name, const std::string& triple) {
  {
    const std::scoped_lock lock(mutex_);
    if (processors_.contains({name, triple})) return processors_[{name, triple}];
  }
  Processor described =
      build({.output = BuildRequest::Output::processor, .target = {.processor = {triple, name}}}).processor;
  const std::scoped_lock lock(mutex_);
  return processors_[{name, triple}] = std::move(described);
}

void LocalExecutor::withdraw(i64 owner) {
  caf::anon_send(actor_, Withdraw{owner, false});
  for (const Offer& device : offer_.devices()) caf::anon_send(actor_, Withdraw{owner, true, device.gpu});
}

}  // namespace hone::actors
