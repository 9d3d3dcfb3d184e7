#pragma once

#include <cstdint>
#include <string_view>

namespace hone {

/// How a trial ended.
enum class Outcome : std::uint8_t {
  ok,
  cut,  ///< Stopped for being far slower than the best. Its time is a lower bound, and it was not checked.
  build,
  crash,
  timeout,
  wrong,
  dropped,  ///< Its job no longer wanted it. This is no trial.
};

constexpr std::string_view name_of(Outcome value) {
  switch (value) {
    case Outcome::ok: return "ok";
    case Outcome::cut: return "cut";
    case Outcome::build: return "build";
    case Outcome::crash: return "crash";
    case Outcome::timeout: return "timeout";
    case Outcome::wrong: return "wrong";
    case Outcome::dropped: return "dropped";
  }
  return "";
}

}  // namespace hone
