#include "backend/cuda/shared_memory.h"

namespace hone::cuda {

std::string place_in(const Writer& writer, const SharedLayout& layout, const Index& start, const Index& across,
                     const Index& term) {
  const auto [outer, inner, key] = layout.offset_of(across, term);
  if (key == Index(0)) return fmt::format("hone_shared + ({})", writer.text(start + outer + inner));
  return fmt::format("hone_shared + ({} + (({}) ^ ({})))", writer.text(start + outer), writer.text(inner),
                     writer.text(key));
}

std::string pack_at(Type type, i64 length, const std::string& place) {
  return fmt::format("*(Pack<{}, {}>*)({})", name_of(type), length, place);
}

}  // namespace hone::cuda
