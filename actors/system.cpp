#include "actors/spawn.h"

namespace hone::actors {

void configure(caf::actor_system_config& config) {
  config.add_message_types<caf::id_block::between_nodes>();
  // Work stealing wakes hundreds of times a second, even when idle, which would disturb timing.
  config.set("scheduler.policy", caf::atom("sharing"));
  config.set("scheduler.max-threads", 2);
}

}  // namespace hone::actors
