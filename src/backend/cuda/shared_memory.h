#pragma once

#include "backend/cuda/writer.h"

namespace hone::cuda {

/// A pointer to an element of a tile that starts `start` bytes into shared memory.
std::string place_in(const Writer& writer, const SharedLayout& layout, const Index& start, const Index& across,
                     const Index& term);

/// The vector that starts there, to be read or written.
std::string pack_at(Type type, i64 length, const std::string& place);

}  // namespace hone::cuda
