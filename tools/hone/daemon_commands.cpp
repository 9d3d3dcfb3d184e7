#include <fmt/format.h>

#include "service/cluster/authority.h"
#include "tools/hone/commands.h"
#include "tools/hone/display.h"

namespace hone::cli {
namespace {

void stop(Context& context) {
  std::optional<Connection> running = Connection::connect(context.state);
  if (running) {
    running->call("stop");
    context.state.lock(true);
  }
  context.print({{"stopped", running.has_value()}},
                running ? "the daemon has stopped\n" : "no daemon was running\n");
}

/// For a command whose reply holds one list, under the command's own name.
template <std::string (*table_of)(const Json&)>
void list(Context& context) {
  const Json reply = context.daemon().call(context.options.command);
  context.print(reply, table_of(reply[context.options.command]));
}

void cluster_init(Context& context) {
  context.state.create();
  const std::string folder = context.state.cluster();
  const bool created = Authority::create(folder);
  context.print({{"folder", folder}, {"created", created}},
                fmt::format("{} the cluster's keys in {}\n", created ? "made" : "kept", folder));
}

void cluster_invite(Context& context) {
  const Options& options = context.options;
  const std::string name =
      Authority(context.state.cluster()).invite(options.worker, parse_address(options.address), options.output);
  context.print(
      {{"name", name}, {"file", options.output}},
      fmt::format("wrote {}; copy it to {}, and run 'honed --join' with it there\n", options.output, name));
}

void cluster_revoke(Context& context) {
  Authority(context.state.cluster()).revoke(context.options.worker);
  if (std::optional<Connection> running = Connection::connect(context.state)) running->call("recheck_workers");
  context.print({{"revoked", context.options.worker}},
                fmt::format("{} can no longer join\n", context.options.worker));
}

}  // namespace

Commands daemon_commands() {
  return {{"stop", stop},
          {"jobs", list<jobs_table>},
          {"workers", list<workers_table>},
          {"targets", list<targets_table>},
          {"cluster init", cluster_init},
          {"cluster invite", cluster_invite},
          {"cluster revoke", cluster_revoke}};
}

}  // namespace hone::cli
