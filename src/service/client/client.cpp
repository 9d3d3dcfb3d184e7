#include "hone/client.h"

#include <dlfcn.h>

#include <random>

#include "kernel/kernel_file.h"
#include "service/control/connection.h"
#include "service/control/job.h"
#include "service/control/reply_files.h"

namespace hone {
namespace {

/// The one that was installed with this library, wherever the two have been moved.
std::filesystem::path daemon_program() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&daemon_program), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path() / HONE_PROGRAMS_FROM_LIBRARY / "honed";
}

JobSpec spec_of(const std::vector<Client::Kernel>& kernels, const Client::Options& options,
                const Client::Ranges& ranges) {
  JobSpec spec{{},
               options.target,
               options.threads,
               options.cold_cache,
               options.seconds,
               options.trials,
               options.seed.value_or(std::random_device()()),
               options.strategy,
               options.cost_model,
               options.priority};
  for (const Client::Kernel& kernel : kernels) spec.add({kernel.path, kernel.text, kernel.sizes, ranges.sizes});
  spec.typical = ranges.typical;
  for (const std::string& path : options.plugins) spec.plugins.files.push_back(std::filesystem::absolute(path));
  spec.plugins.params = options.params;
  spec.plugins.timeout_seconds = options.plugin_timeout;
  if (!spec.plugins.empty()) spec.plugins.run_as_here();
  spec.runner = options.runner;
  spec.estimated = options.estimate;
  return spec;
}

Client::Job job_of(const Json& document) {
  const auto status = document.get<JobStatus>();
  Client::Job job{status.job,
                  status.ended(),
                  std::string(name_of(status.state)),
                  std::string(name_of(status.stop_reason)),
                  status.error,
                  status.waiting,
                  status.seconds};
  for (const TaskStatus& task : status.tasks)
    job.tasks.push_back({task.name, task.flop, task.trials, task.baseline_seconds, task.best_seconds});
  job.estimated = status.estimated;
  return job;
}

}  // namespace

struct Client::Link : Connection {};

Client::Kernel Client::Kernel::read(const std::string& path, std::map<std::string, std::int64_t> sizes) {
  return {path, is_model_path(path) ? "" : read_kernel_file(path), std::move(sizes)};
}

Client::Client(const std::string& state, bool start)
    : link_(new Link{Connection::connect_or_start(StateFolder(state), start ? daemon_program() : "")}) {}
Client::~Client() = default;
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;

std::int64_t Client::submit(const std::vector<Kernel>& kernels, const Options& options) {
  return submit(kernels, options, {});
}

std::int64_t Client::submit(const std::vector<Kernel>& kernels, const Options& options, const Ranges& ranges) {
  return link_->call("submit", {{"spec", spec_of(kernels, options, ranges)}, {"may_wait", true}}).at("job");
}

Client::Job Client::status(std::int64_t job) { return job_of(link_->call("job", {{"job", job}})); }

Client::Job Client::wait(std::int64_t job, const std::function<void(const Job&)>& on_progress) {
  for (;;) {
    Job latest = job_of(link_->call("job", {{"job", job}, {"wait", 0.25}}));
    if (latest.ended) return latest;
    if (on_progress) on_progress(latest);
  }
}

std::vector<Client::Job> Client::jobs() { return mapped(link_->call("jobs").at("jobs"), job_of); }

void Client::pause(std::int64_t job) { link_->call("pause", {{"job", job}}); }
void Client::resume(std::int64_t job) { link_->call("resume", {{"job", job}}); }
void Client::cancel(std::int64_t job) { link_->call("cancel", {{"job", job}}); }

std::string Client::show(const Kernel& kernel, const Options& options, const std::string& form) {
  return show(kernel, options, form, {});
}

std::string Client::show(const Kernel& kernel, const Options& options, const std::string& form,
                         const Ranges& ranges) {
  return link_->call("show", {{"spec", spec_of({kernel}, options, ranges)}, {"as", form}}).at("text");
}

std::vector<std::string> Client::export_libraries(const std::vector<Kernel>& kernels, const Options& options,
                                                  const std::string& folder) {
  return export_libraries(kernels, options, folder, {});
}

std::vector<std::string> Client::export_libraries(const std::vector<Kernel>& kernels, const Options& options,
                                                  const std::string& folder, const Ranges& ranges) {
  const Json request{{"spec", spec_of(kernels, options, ranges)}, {"folder", std::filesystem::absolute(folder)}};
  return write_reply_files(link_->call("export", request), folder);
}

std::string Client::call(const std::string& command, const std::string& arguments) {
  Json parsed = Json::parse(arguments, nullptr, false);
  if (!parsed.is_object()) throw InputError("a command's arguments must be a JSON object");
  return to_text(link_->call(command, std::move(parsed)));
}

}  // namespace hone
