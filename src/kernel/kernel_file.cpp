#include "kernel/kernel_file.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "hone/error.h"
#include "kernel/source.h"
#include "support/files.h"

namespace hone {
namespace {

constexpr size_t examined_bytes = 4096;
/// Random bytes have one control character in ten, and a stray one or two in a text are an ordinary error.
constexpr size_t bytes_for_each_control = 50;
constexpr size_t stray_controls = 2;

}  // namespace

bool is_binary(std::string_view bytes) {
  // UTF-16 has a message of its own.
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return false;
  const std::string_view start = bytes.substr(0, examined_bytes);
  const size_t controls =
      std::ranges::count_if(start, [](unsigned char byte) { return byte < '\t' || (byte > '\r' && byte < ' '); });
  return controls > std::max(stray_controls, start.size() / bytes_for_each_control);
}

std::string binary_kernel_message(const std::string& path) {
  return path +
         " is a binary file, not a kernel; a kernel is text, and a model is an ONNX file whose name ends in .onnx";
}

std::string read_kernel_file(const std::string& path) {
  try {
    return read_file(path, limits::source_bytes);
  } catch (const InputError&) {
    // Its size is then not what is wrong with it. A pipe cannot be read again.
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) throw;
    std::string start(examined_bytes, ' ');
    std::ifstream(path, std::ios::binary).read(start.data(), examined_bytes);
    if (is_binary(start)) throw InputError(binary_kernel_message(path));
    throw;
  }
}

}  // namespace hone
