#pragma once

namespace hone {

/// Keeps a node from compiling or searching while it times a kernel, which would distort the time. It is like a
/// readers-writer lock: a timing runs alone, and any other work may overlap. Switching between the two sides drains
/// the cores, so a side keeps the lock while it has work, but for at most `length` starts while the other waits.
class TimingLock {
 public:
  explicit TimingLock(int length) : length_(length) {}

  /// Whether a piece of work may start. If so, it counts as under way until `finish`.
  bool try_start(bool timing, bool other_side_waits) {
    if ((under_way_ > 0 && (timing || timing_)) || (timing && in_background_ > 0)) return false;
    // When both sides want the lock, the holder keeps it until it has had its starts, and then it must change
    // sides.
    if (other_side_waits && (timing == timing_) != (starts_ < length_)) return false;
    if (timing != timing_) starts_ = 0;
    timing_ = timing;
    starts_ += other_side_waits ? 1 : 0;
    ++under_way_;
    return true;
  }

  void finish() { --under_way_; }
  /// For background work, which starts without asking.
  void defer_timing(bool begins) { in_background_ += begins ? 1 : -1; }

 private:
  int length_;
  bool timing_ = false;
  int starts_ = 0;
  int under_way_ = 0;
  int in_background_ = 0;
};

}  // namespace hone
