#pragma once

#include "actors/protocols.h"

namespace hone::actors {

/// An exception's message, as an actor's answer.
inline caf::error failure(const std::exception& error) {
  return caf::make_error(caf::sec::runtime_error, std::string(error.what()));
}

inline std::string describe(const caf::actor_system& system, const caf::error& error) {
  return error.context().match_elements<std::string>() ? error.context().get_as<std::string>(0)
                                                       : system.render(error);
}

/// Makes a message handler that answers with an error if `handle` throws. An exception would end the actor.
template <class Request, class Handle>
auto guarded(const Handle& handle) {
  return [handle](Request& request) -> caf::result<std::invoke_result_t<const Handle&, Request&>> {
    try {
      return handle(request);
    } catch (const std::exception& error) {
      return failure(error);
    }
  };
}

/// Blocks for the answer, so it is only for threads of their own. Throws std::runtime_error.
template <class Answer, class Handle, class... Parts>
Answer ask(caf::actor_system& system, const Handle& actor, Parts... request) {
  const caf::scoped_actor self(system);
  Answer answer{};
  std::optional<std::string> fault;
  self->request(actor, no_timeout, std::move(request)...)
      .receive([&](Answer& value) { answer = std::move(value); },
               [&](const caf::error& error) { fault = describe(system, error); });
  if (fault) throw std::runtime_error(*fault);
  return answer;
}

}  // namespace hone::actors
