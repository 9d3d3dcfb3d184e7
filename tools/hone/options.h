#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/arithmetic.h"

namespace hone::cli {

struct Options {
  std::string command;  ///< Such as "tune" or "db import".
  std::string state;
  bool no_start = false;
  bool json = false;
  bool verbose = false;
  bool quiet = false;

  std::vector<std::string> files;
  std::vector<std::string> sizes;
  std::string target;
  int threads = 0;
  bool cold_cache = false;
  double seconds = 0;
  i64 trials = -1;
  std::optional<u64> seed;
  std::vector<std::string> preload;
  std::string strategy = "evolutionary";
  std::string cost_model = "xgboost";
  int priority = 0;
  std::vector<std::string> plugins;
  std::vector<std::string> params;
  std::optional<double> plugin_timeout;
  std::string runner;
  bool estimate = false;
  bool cold_weights = false;
  bool plain_arithmetic = false;
  std::string inputs;
  std::string expect;
  bool force = false;
  std::string task_scheduler = "gradient";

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
