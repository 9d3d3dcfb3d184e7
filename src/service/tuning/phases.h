#pragma once

#include "service/control/job_state.h"

namespace hone {

/// Where a job is in its life, and what it is waiting for.
///
///   starting -> searching -> draining -> finals -> leaving
///
/// It starts by loading records and timing baselines. Once its search has stopped, it drains: it waits for the
/// answers to the requests that are still in flight. It leaves once its last status is stored. A job that is
/// suspended drains and leaves from wherever it is, with no finals.
class Phases {
 public:
  enum class Phase : std::uint8_t { starting, searching, draining, finals, leaving };

  bool is(Phase phase) const { return phase_ == phase; }
  bool has_stopped() const { return !is(Phase::starting) && !is(Phase::searching); }
  bool is_suspended() const { return is_suspended_; }
  StopReason reason() const { return reason_; }
  /// A job that was cancelled or has failed ends even if it is suspended.
  bool will_resume() const {
    return is_suspended_ && reason_ != StopReason::cancelled && reason_ != StopReason::error;
  }

  void request_sent() { ++pending_; }
  void request_answered() { --pending_; }
  bool is_waiting() const { return pending_ > 0; }

  void stop(StopReason reason) {
    reason_ = reason;
    phase_ = Phase::draining;
  }
  void suspend() { is_suspended_ = true; }
  void leave() { phase_ = Phase::leaving; }

  /// Moves on from a phase that only waits for answers, once they have all come.
  void settle() {
    if (is_waiting()) return;
    if (is(Phase::starting)) phase_ = Phase::searching;
    if (is(Phase::draining)) phase_ = Phase::finals;
  }

 private:
  Phase phase_ = Phase::starting;
  StopReason reason_ = StopReason::none;
  int pending_ = 0;
  bool is_suspended_ = false;
};

}  // namespace hone
