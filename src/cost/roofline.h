#pragma once

#include "lang/source.h"
#include "schedule/trace.h"
#include "target/target.h"

namespace hone {

/// A kernel and a schedule that do nothing but multiply-adds, on all threads and from the first cache.
struct PeakProbe {
  Source source;
  Trace trace;
  double operations = 0;
};

PeakProbe peak_probe(const Target& target);

/// The vector arithmetic that no schedule of a kernel avoids, in `f32` multiply-adds. It errs on the low side.
double least_operations(const Kernel& kernel);

}  // namespace hone
