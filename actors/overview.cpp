#include "actors/overview.h"

#include <unistd.h>

#include "actors/ask.h"
#include "actors/node.h"

namespace hone::actors {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json device_of(const MemberStatus& member) {
  const Machine& machine = member.offer.machine;
  return {{"node", member.offer.node},
          {"name", member.offer.device_name()},
          {"processor", machine.processor.name},
          {"instruction_set", machine.processor.instruction_set},
          {"model", machine.hardware.model},
          {"cores", machine.hardware.cores},
          {"busy", member.load > 0},
          {"queued", std::max(member.load - 1, 0)},
          {"credits", member.offer.credits},
          {"credits_in_use", member.load},
          {"runs", member.done},
          {"busy_seconds", member.busy_seconds},
          {"set_aside", text_or_null(member.set_aside)}};
}

}  // namespace

Overview overview_of(Node& node) {
  return {node.totals(), node.executor().offer(),
          ask<PoolStatus>(node.system(), node.services().builders, caf::get_atom_v),
          ask<PoolStatus>(node.system(), node.services().runners, caf::get_atom_v)};
}

Json daemon_status(const Overview& overview) {
  int builders = 0;
  int busy = 0;
  int queued = overview.builders.queued;
  for (const MemberStatus& member : overview.builders.members) {
    builders += member.offer.builders;
    busy += std::min(member.load, member.offer.builders);
    queued += std::max(member.load - member.offer.builders, 0);
  }
  // Credits whose candidates are still being chosen or built have no device yet. They are shown on those with room.
  int unplaced = overview.runners.credits_in_use - sum_of<int>(overview.runners.members, &MemberStatus::load);
  int credits = 0;
  Json devices = Json::array();
  for (const MemberStatus& member : overview.runners.members) {
    const int usable = member.set_aside.empty() ? member.offer.credits : 0;
    const int share = static_cast<int>(ceil_div(unplaced, count_of(overview.runners.members) - count_of(devices)));
    const int placed = std::max(0, std::min(share, usable - member.load));
    devices.emplace_back(device_of(member))["credits_in_use"] = member.load + placed;
    unplaced -= placed;
    credits += usable;
  }
  return {{"pid", getpid()},
          {"version", HONE_VERSION},
          {"running_jobs", overview.jobs.running},
          {"queued_jobs", overview.jobs.queued},
          {"paused_jobs", overview.jobs.paused},
          {"trials", overview.jobs.trials},
          {"spent", overview.jobs.spent},
          {"credits", credits},
          {"credits_in_use", overview.runners.credits_in_use},
          {"builders", {{"count", builders}, {"busy", busy}, {"queued", queued}}},
          {"devices", devices}};
}

Json workers_of(const Overview& overview) {
  std::map<std::pair<bool, std::string>, Json> nodes;
  const auto entry_for = [&](const Offer& offer) -> Json& {
    return nodes
        .try_emplace({!offer.address.empty(), offer.node}, Json{{"name", offer.node},
                                                                {"coordinator", offer.address.empty()},
                                                                {"address", text_or_null(offer.address)},
                                                                {"builders", offer.builders},
                                                                {"builds", 0},
                                                                {"builders_set_aside", nullptr},
                                                                {"devices", Json::array()}})
        .first->second;
  };
  entry_for(overview.own);
  for (const MemberStatus& member : overview.builders.members)
    entry_for(member.offer)
        .update({{"builds", member.done}, {"builders_set_aside", text_or_null(member.set_aside)}});
  for (const MemberStatus& member : overview.runners.members)
    entry_for(member.offer)["devices"].push_back(device_of(member));
  return mapped(nodes, [](auto& entry) { return std::move(entry.second); });
}

}  // namespace hone::actors
