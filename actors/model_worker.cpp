#include "actors/ask.h"
#include "actors/spawn.h"

namespace hone::actors {

ModelActor spawn_model_worker(caf::actor_system& system, const std::filesystem::path& programs,
                              const Abandon& abandon) {
  return spawn_blocking(system, [=]() -> ModelActor::behavior_type {
    return {
        guarded<const ModelRequest>([=](auto& request) { return ask_model_process(programs, request, abandon); })};
  });
}

}  // namespace hone::actors
