#pragma once

#include "support/errors.h"

namespace hone {

/// Follows the frames of CAF's wire protocol through a stream. CAF would reserve whatever length a frame claims.
class FrameLimit {
 public:
  static constexpr size_t header_bytes = 32;
  /// Room for the largest message that a child process takes.
  static constexpr size_t most_payload_bytes = 65 << 20;

  /// Throws std::runtime_error before a header with too large a length is complete.
  void inspect(std::string_view bytes) {
    while (!bytes.empty()) {
      if (at_ < header_bytes) {
        if (at_ >= length_at && at_ < length_at + 4)
          payload_ = payload_ << 8 | static_cast<unsigned char>(bytes[0]);
        if (payload_ > most_payload_bytes)
          throw runtime_failure("a message of {} bytes is beyond the limit of {}", payload_, most_payload_bytes);
      }
      const size_t taken = at_ < header_bytes ? 1 : std::min(bytes.size(), header_bytes + payload_ - at_);
      bytes.remove_prefix(taken);
      at_ += taken;
      if (at_ == header_bytes + payload_) at_ = payload_ = 0;
    }
  }

 private:
  static constexpr size_t length_at = 4;

  size_t at_ = 0;
  size_t payload_ = 0;
};

}  // namespace hone
