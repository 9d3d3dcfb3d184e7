#pragma once

#include <algorithm>

#include "service/dispatch/offer.h"
#include "trial/requests/measurement.h"

/// How the two kinds of work differ, for the code that hands either out.
namespace hone {

struct Building {
  using Request = BuildRequest;
  using Result = BuildResult;
  static constexpr bool timing = false;

  static int width(const Offer& offer) { return offer.builders; }
  /// Enough for a whole batch, so that the node does not turn to timing between two builds.
  static int capacity(const Offer& offer) {
    return offer.builders == 0 ? 0 : std::max(offer.credits, 2 * offer.builders);
  }
  static std::vector<Offer> members_of(const Offer& offer) { return {offer}; }
  static void address(Request& /*request*/, const Offer& /*member*/) {}
  static bool fits(const Offer& offer, const Request& request) {
    return offer.builds_cuda || !request.target.is_gpu();
  }
  /// A build may first have to wait for a run.
  static double timeout_seconds(const Request& /*request*/) { return 900; }
  static Result dropped() { return {Outcome::dropped}; }
  static Result broken(std::string message) { return {Outcome::build, std::move(message)}; }
  static bool was_dropped(const Result& result) { return result.outcome == Outcome::dropped; }
  static const std::string* failure_of(const Result& result) {
    return result.outcome == Outcome::ok || result.input_at_fault ? nullptr : &result.message;
  }
};

struct Running {
  using Request = RunRequest;
  using Result = RunResult;
  static constexpr bool timing = true;

  static int width(const Offer& /*offer*/) { return 1; }
  static int capacity(const Offer& offer) { return offer.credits; }
  static std::vector<Offer> members_of(const Offer& offer) { return offer.devices(); }
  static void address(Request& request, const Offer& member) { request.gpu = member.gpu; }
  static bool fits(const Offer& offer, const Request& request) { return offer.meets(request.need); }
  static double timeout_seconds(const Request& request) { return 300 + timeout_for(request); }
  static Result dropped() { return {{{Outcome::dropped}}}; }
  static Result broken(std::string message) { return {{{Outcome::crash, std::move(message)}}}; }
  static bool was_dropped(const Result& result) {
    return result.measurements.empty() || result.measurements[0].outcome == Outcome::dropped;
  }
  static const std::string* failure_of(const Result& result) {
    for (const Measurement& each : result.measurements) {
      if (each.outcome != Outcome::ok && each.outcome != Outcome::cut) return &each.message;
    }
    return nullptr;
  }
};

}  // namespace hone
