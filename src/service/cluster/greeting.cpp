#include "service/cluster/greeting.h"

#include <fmt/format.h>

#include "backend/common/version.h"
#include "support/json.h"
#include "target/gpu.h"

namespace hone {

void introduce(TlsLink& link, const Offer& offer) {
  const auto& [processor, hardware, kind] = offer.machine;
  Json gpus = Json::array();
  for (const auto& [gpu, device, gpu_kind] : offer.gpus)
    gpus.push_back({gpu.name, device.model, device.cores, device.memory_bytes, device.l2_bytes,
                    device.resident_threads, device.shared_bytes});
  link.send_line(
      to_text({{"protocol", cluster_protocol_version},
               {"codegen", codegen_version},
               {"builders", offer.builders},
               {"credits", offer.credits},
               {"builds_cuda", offer.builds_cuda},
               {"gpus", gpus},
               {"gpu_credits", offer.gpu_credits},
               {"processor", {processor.triple, processor.name, processor.instruction_set, processor.extensions}},
               {"host",
                {hardware.model, hardware.cores, hardware.threads, hardware.memory_bytes, hardware.l1_bytes,
                 hardware.l2_bytes, hardware.l3_bytes}},
               {"l3_count", hardware.l3_count}}));
  const Json reply = Json::parse(link.receive_line());
  if (!reply.contains("error")) return;
  const auto reason = reply["error"].get<std::string>();
  if (reply.value("for_good", true)) throw Refusal(reason);
  throw std::runtime_error(reason);
}

Offer hear_introduction(TlsLink& link) {
  const Json said = Json::parse(link.receive_line());
  for (const auto& [field, what, own] : {std::tuple("protocol", "cluster protocol", cluster_protocol_version),
                                         std::tuple("codegen", "code generator", codegen_version)}) {
    if (const int theirs = said.at(field); theirs != own) {
      throw Refusal(fmt::format(
          "the worker has version {} of the {}, and the coordinator version {}; install the same Hone on both",
          theirs, what, own));
    }
  }
  const Json& processor = said.at("processor");
  const Json& hardware = said.at("host");
  Offer offer{.node = link.peer_name(),
              .machine = make_machine({processor.at(0), processor.at(1), processor.at(2), processor.at(3)},
                                      {hardware.at(0), hardware.at(1), hardware.at(2), hardware.at(3),
                                       hardware.at(4), hardware.at(5), hardware.at(6)}),
              .builders = said.at("builders"),
              .credits = said.at("credits"),
              .builds_cuda = said.value("builds_cuda", false),
              .gpu_credits = said.value("gpu_credits", 0)};
  offer.machine.hardware.l3_count = said.value("l3_count", 1);
  for (const Json& gpu : said.value("gpus", Json::array())) {
    const Hardware device{.model = gpu.at(1),
                          .cores = gpu.at(2),
                          .memory_bytes = gpu.at(3),
                          .l2_bytes = gpu.at(4),
                          .resident_threads = gpu.at(5),
                          .shared_bytes = gpu.at(6)};
    offer.gpus.push_back(make_machine(gpu_processor(gpu.at(0)), device));
    if (count_of(offer.gpus) > most_gpus || offer.gpu_credits < 1 || offer.gpu_credits > most_credits ||
        std::min<i64>({device.cores, device.l2_bytes, device.resident_threads, device.shared_bytes}) < 1)
      throw Refusal("the worker's offer of GPUs is out of range");
  }
  const Hardware& machine = offer.machine.hardware;
  if (offer.builders < 0 || offer.builders > most_builders || offer.credits < 0 || offer.credits > most_credits ||
      std::min<i64>({machine.cores, machine.l1_bytes, machine.l2_bytes, machine.l3_bytes, machine.l3_count}) < 1)
    throw Refusal("the worker's offer is out of range");
  // This throws for an instruction set that the coordinator could not plan for.
  make_cpu_target(offer.machine.processor, machine, 1);
  return offer;
}

void welcome(TlsLink& link) { link.send_line("{}"); }

void turn_away(TlsLink& link, const std::string& reason, bool for_good) {
  link.send_line(to_text({{"error", reason}, {"for_good", for_good}}));
}

}  // namespace hone
