#pragma once

#include "backend/cpu/compiler.h"

namespace hone {

/// The program talks to its host over this socket.
constexpr int guest_socket = 3;

struct GuestBuffer {
  i64 bytes = 0;
  bool writable = true;
};

/// The program sends this to have a helper computed, and is answered with eight bytes.
struct GuestRequest {
  static constexpr u64 finished = ~u64{0};
  u64 helper = 0;
  u64 x = 0;
  u64 y = 0;
};

/// Links a candidate into a Linux program that needs no library. It reads all `buffers` from its host, which are
/// the arguments, the prepacked weights and the workspace. It then prepares and runs the candidate on one thread,
/// says that it has finished, and sends the writable arguments back. Each buffer ends, or else starts, at a page
/// that faults.
std::string guest_program(Compiler& compiler, const Processor& processor, const std::string& object,
                          const std::vector<GuestBuffer>& buffers, bool guard_ends);

}  // namespace hone
