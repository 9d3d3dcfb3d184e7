#pragma once

#include "service/control/job.h"

namespace hone::cli {

struct Options {
  std::string command;  ///< Such as "tune" or "db import".
  std::string state;
  bool no_start = false;
  bool json = false;
  bool verbose = false;
  bool quiet = false;

  JobSpec spec;  ///< The options that go into a job as they are.
  std::vector<std::string> targets;
  std::vector<std::string> files;
  std::vector<std::string> sizes;
  std::vector<std::string> typical;
  std::optional<u64> seed;
  std::vector<std::string> preload;
  std::vector<std::string> plugins;
  std::vector<std::string> params;
  std::optional<double> plugin_timeout;
  bool plain_arithmetic = false;
  bool quantize_activations = false;
  i64 context = 0;
  std::string inputs;
  std::string expect;
  bool force = false;

  std::optional<i64> job;
  std::string output;
  std::string form;
  i64 count = 10;

  std::string address;
  std::string worker;
};

/// Empty if it has printed the help or the version. Throws InputError.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace hone::cli
