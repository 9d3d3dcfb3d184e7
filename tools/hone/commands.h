#pragma once

#include "tools/hone/options.h"

namespace hone::cli {

enum ExitStatus : std::uint8_t { done = 0, failed = 1, bad_input = 2, interrupted = 130 };

/// Throws InputError for bad input, and any other exception if the daemon fails.
ExitStatus run(const Options& options);

}  // namespace hone::cli
