#pragma once

#include "search/cost/roofline.h"
#include "service/tuning/session.h"

namespace hone {

/// A measurement of something other than a candidate. If it fails, the job does without the figure.
struct Probe {
  int task = 0;
  BuildRequest build;
  std::function<void(const Artifact&, double seconds)> record;
};

/// Decides which probes a job needs: each kernel's baseline, and the machine's arithmetic peak and bandwidth, which
/// make up the roofline.
class Probes {
 public:
  explicit Probes(Session& session) : session_(session) {}

  std::vector<Probe> at_start(double now);
  /// Other load may spoil one measurement of the peak, so it is repeated, ever more rarely.
  std::optional<Probe> during_search(double now);

 private:
  Probe peak(double now);
  Probe rate(const PeakProbe& probe, const std::function<void(double)>& record) const;

  Session& session_;
  double next_peak_seconds_ = 0;
};

}  // namespace hone
