#include "tools/honed/metrics.h"

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "support/errors.h"

namespace hone {
namespace {

using prometheus::MetricType;

class Collector : public prometheus::Collectable {
 public:
  explicit Collector(actors::Node& node) : node_(node) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const actors::Overview now = actors::overview_of(node_);
    std::vector<prometheus::MetricFamily> families;
    const auto family = [&](const std::string& name, const char* help) {
      families.push_back(
          {"hone_" + name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    };
    const auto sample = [&](auto value, std::vector<prometheus::ClientMetric::Label> labels = {}) {
      const auto amount = static_cast<double>(value);
      families.back().metric.push_back({.label = std::move(labels), .counter = {amount}, .gauge = {amount}});
    };
    const auto by_member = [&](const char* metric, const char* help, const auto& figure) {
      family(metric, help);
      for (const auto& [name, pool] : {std::pair("builders", &now.builders), std::pair("device", &now.runners)}) {
        for (const MemberStatus& member : pool->members)
          sample(std::invoke(figure, member),
                 {{"node", member.offer.node}, {"pool", member.offer.gpu < 0 ? name : member.offer.device_name()}});
      }
    };
    family("jobs", "Jobs that have not ended.");
    sample(now.jobs.running, {{"state", "running"}});
    sample(now.jobs.queued, {{"state", "queued"}});
    sample(now.jobs.paused, {{"state", "paused"}});
    family("trials_total", "Trials that have been stored.");
    sample(now.jobs.trials);
    family("spent_seconds_total", "Time that jobs have spent.");
    for (const auto& [activity, seconds] : now.jobs.spent)
      sample(seconds, {{"activity", std::string(name_of(activity))}});
    family("credits", "Credits of a node's device.");
    for (const MemberStatus& member : now.runners.members)
      sample(member.offer.credits, {{"node", member.offer.node}, {"device", member.offer.device_name()}});
    family("credits_in_use", "Candidates that are being chosen, built or run.");
    sample(now.runners.credits_in_use);
    by_member("node_load", "Requests that a node holds.", &MemberStatus::load);
    by_member("node_requests_total", "Requests that a node has answered since it joined.", &MemberStatus::done);
    by_member("node_busy_seconds_total", "Time that those took.", &MemberStatus::busy_seconds);
    by_member("node_set_aside", "Whether it gets no work just now.",
              [](const MemberStatus& member) { return member.set_aside.empty() ? 0 : 1; });
    return families;
  }

 private:
  actors::Node& node_;
};

struct Endpoint {
  Endpoint(const Address& address, actors::Node& node)
      : collector(std::make_shared<Collector>(node)), exposer(address.text()) {
    exposer.RegisterCollectable(collector);
  }

  std::shared_ptr<Collector> collector;
  prometheus::Exposer exposer;
};

}  // namespace

std::shared_ptr<void> serve_metrics(const Address& address, actors::Node& node) try {
  return std::make_shared<Endpoint>(address, node);
} catch (const std::exception&) {
  throw runtime_failure("cannot serve metrics on {}: the port is taken, or the address is not this machine's",
                        address.text());
}

}  // namespace hone
