// The inline PTX that Hone generates, after the PTX ISA manual. A statement is taken by its very text.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <sstream>
#include <vector>

#include "kernel/ir/rounding.h"
#include "tests/emulator/grid.h"

namespace emulator {
namespace {

using hone::Type;

class Statement {
 public:
  explicit Statement(std::string text) {
    for (char& letter : text) letter = std::strchr("{}[],;", letter) ? ' ' : letter;
    std::istringstream words(text);
    words >> opcode;
    for (std::string word; words >> word;)
      arguments_.emplace_back(word[0] == '%', std::stoi(word.substr(word[0] == '%' ? 1 : 0)));
    std::istringstream dotted(opcode);
    for (std::string part; std::getline(dotted, part, '.');) parts.push_back(part);
  }

  std::uint64_t get(const Operand* operands, size_t at) const {
    const auto [is_operand, number] = arguments_.at(at);
    return is_operand ? operands[number].bits : number;
  }
  float get_real(const Operand* operands, size_t at) const {
    return std::bit_cast<float>(static_cast<std::uint32_t>(get(operands, at)));
  }

  void set(const Operand* operands, size_t at, std::uint32_t bits) const {
    const Operand& operand = operands[arguments_.at(at).second];
    if (!operand.output) fail(opcode + " writes to an input");
    std::memcpy(operand.output, &bits, operand.size);
  }

  std::string opcode;
  std::vector<std::string> parts;

 private:
  std::vector<std::pair<bool, int>> arguments_;
};

/// Each eight lanes name the rows of one 8 x 8 matrix of 16-bit elements. A lane gets two elements of each matrix.
void load_matrices(const Statement& statement, bool transposed, Lanes lanes) {
  for (int matrix = 0; matrix < 4; ++matrix) {
    std::array<std::array<std::uint16_t, 8>, 8> rows{};
    for (int row = 0; row < 8; ++row) {
      const std::uint64_t offset = statement.get(lanes[8 * matrix + row], 4);
      std::memcpy(rows[row].data(), hone_shared + offset, 16);
    }
    for (int lane = 0; lane < warp_size; ++lane) {
      const auto element = [&](int column) -> std::uint32_t {
        return transposed ? rows[column][lane / 4] : rows[lane / 4][column];
      };
      statement.set(lanes[lane], matrix, element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16);
    }
  }
}

double element_of(std::uint64_t word, int position, const std::string& type) {
  if (type == "tf32") return std::bit_cast<float>(static_cast<std::uint32_t>(word) & ~0x1FFFU);
  if (type == "s8") return static_cast<std::int8_t>(word >> 8 * position);
  if (type == "u8") return static_cast<std::uint8_t>(word >> 8 * position);
  return hone::half_value(type == "f16" ? Type::f16 : Type::bf16,
                          static_cast<std::uint16_t>(word >> 16 * position));
}

std::uint32_t added(std::uint64_t word, double sum, const std::string& type) {
  if (type == "s32") return static_cast<std::uint32_t>(word + static_cast<std::int64_t>(sum));
  return std::bit_cast<std::uint32_t>(
      static_cast<float>(sum + std::bit_cast<float>(static_cast<std::uint32_t>(word))));
}

/// D = A x B + C, with the words of each in that order. A matrix is made of pieces of 8 rows, of which each lane
/// has one word: for an operand 16 bytes wide, and for a sum 8 columns. The four lanes of a quad have one row.
void multiply(const Statement& statement, Lanes lanes) {
  const std::string& shape = statement.parts[3];
  const int halves = std::stoi(shape.substr(1)) / 8;
  const int depth = std::stoi(shape.substr(shape.find('k') + 1));
  const int per_word = statement.parts[7] == "tf32" ? 1 : statement.parts[7].ends_with('8') ? 4 : 2;
  const int pieces = depth / 4 / per_word;
  const int first_a = 2 * halves;
  const int first_b = first_a + halves * pieces;
  std::array<std::array<double, 32>, 16> a{};
  std::array<std::array<double, 32>, 8> b{};
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int position = 0; position < per_word; ++position) {
      for (int piece = 0; piece < pieces; ++piece) {
        const int k = (piece * 4 + lane % 4) * per_word + position;
        for (int half = 0; half < halves; ++half)
          a[lane / 4 + half * 8][k] =
              element_of(statement.get(lanes[lane], first_a + piece * halves + half), position, statement.parts[7]);
        b[lane / 4][k] = element_of(statement.get(lanes[lane], first_b + piece), position, statement.parts[8]);
      }
    }
  }
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int word = 0; word < 2 * halves; ++word) {
      double sum = 0;
      for (int k = 0; k < depth; ++k) sum += a[lane / 4 + word / 2 * 8][k] * b[lane % 4 * 2 + word % 2][k];
      const std::uint64_t before = statement.get(lanes[lane], first_b + pieces + word);
      statement.set(lanes[lane], word, added(before, sum, statement.parts[6]));
    }
  }
}

bool convert(const Statement& statement, const Operand* operands) {
  const float real = statement.get_real(operands, 1);
  std::uint32_t bits = 0;
  if (statement.opcode == "cvt.f32.f16") {
    bits = std::bit_cast<std::uint32_t>(static_cast<float>(element_of(statement.get(operands, 1), 0, "f16")));
  } else if (statement.opcode == "cvt.rn.f16.f32" || statement.opcode == "cvt.rn.bf16.f32") {
    bits = hone::half_bits(statement.parts[2] == "f16" ? Type::f16 : Type::bf16, real);
  } else if (statement.opcode == "cvt.rn.f16x2.f32" || statement.opcode == "cvt.rn.bf16x2.f32") {
    const Type type = statement.parts[2] == "f16x2" ? Type::f16 : Type::bf16;
    bits =
        std::uint32_t{hone::half_bits(type, real)} << 16 | hone::half_bits(type, statement.get_real(operands, 2));
  } else if (statement.opcode == "ex2.approx.ftz.f32") {
    bits = std::bit_cast<std::uint32_t>(std::isnormal(std::exp2(real)) || !(real < 0) ? std::exp2(real) : 0.0F);
  } else if (statement.opcode == "cvt.rna.tf32.f32") {
    bits = std::bit_cast<std::uint32_t>(hone::round_to_tf32(real));
  } else {
    return false;
  }
  statement.set(operands, 0, bits);
  return true;
}

}  // namespace

void instruction(const char* text, const Operand* operands, int count) {
  static std::map<std::string, Statement, std::less<>> known;
  auto found = known.find(std::string_view(text));
  if (found == known.end()) found = known.emplace(text, text).first;
  const Statement& statement = found->second;
  const std::string& opcode = statement.opcode;
  for (const Operand& operand : std::span(operands, count)) {
    const unsigned size = operand.constraint == 'h' ? 2 : operand.constraint == 'l' ? 8 : 4;
    if (operand.constraint != 'n' && operand.size != size) fail("an operand of " + opcode + " has the wrong size");
  }

  if (opcode == "cp.async.commit_group") return commit_copies();
  if (opcode == "cp.async.wait_group") return await_copies(statement.get(operands, 0));
  if (opcode == "cp.async.ca.shared.global" || opcode == "cp.async.cg.shared.global") {
    const std::uint64_t bytes = statement.get(operands, 2);
    if (bytes != 16 && (statement.parts[2] == "cg" || (bytes != 4 && bytes != 8)))
      fail(opcode + " has no such size");
    return start_copy(text, statement.get(operands, 0), std::bit_cast<const void*>(statement.get(operands, 1)),
                      bytes, statement.get(operands, 3));
  }
  const bool transposed = opcode == "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16";
  if (transposed || opcode == "ldmatrix.sync.aligned.m8n8.x4.shared.b16") {
    if (statement.get(operands, 4) % 16 != 0) fail("a misaligned row of ldmatrix");
    access(text, hone_shared + statement.get(operands, 4), 16, false);
    return together(text, operands, [&](Lanes lanes) { load_matrices(statement, transposed, lanes); });
  }
  if (opcode.starts_with("mma.sync.aligned.m") && opcode.find(".row.col.") != std::string::npos)
    return together(text, operands, [&](Lanes lanes) { multiply(statement, lanes); });
  if (!(opcode.starts_with("cvt.") || opcode.starts_with("ex2.")) || !convert(statement, operands))
    fail("the emulator has no " + opcode);
}

unsigned shuffle_xor(unsigned mask, unsigned value, int distance) {
  static constexpr char identity = 0;
  if (mask != ~0U || distance < 1 || distance >= warp_size) fail("a shuffle that is not among a whole warp");
  unsigned result = 0;
  const Operand own{'r', sizeof value, &result, value};
  together(&identity, &own, [distance](Lanes lanes) {
    for (int lane = 0; lane < warp_size; ++lane)
      *static_cast<unsigned*>(lanes[lane]->output) = static_cast<unsigned>(lanes[lane ^ distance]->bits);
  });
  return result;
}

}  // namespace emulator
