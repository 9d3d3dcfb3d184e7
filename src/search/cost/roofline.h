#pragma once

#include "kernel/source.h"
#include "schedule/trace.h"
#include "target/target.h"

namespace hone {

/// A kernel and a schedule that do nothing but one kind of operation, on all threads.
struct PeakProbe {
  Source source;
  Trace trace;
  double operations = 0;
};

/// Multiply-adds, from the first cache.
PeakProbe peak_probe(const Target& target);
/// Bytes read, again and again from a buffer of about that size.
PeakProbe bandwidth_probe(const Target& target, i64 bytes);

/// The vector arithmetic that no schedule of a kernel avoids, in `f32` multiply-adds. It errs on the low side.
double least_operations(const Kernel& kernel);
/// A lower bound for any CPU with the target's vectors and threads. A measured time below it is a fault.
double least_possible_seconds(const Kernel& kernel, const Target& target);

}  // namespace hone
