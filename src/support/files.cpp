#include "support/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <memory>

#include "support/errors.h"

namespace hone {
namespace {

[[noreturn]] void fail(std::string_view action, const std::filesystem::path& path, int code) {
  throw input_error("cannot {} {}: {}", action, path.string(), std::generic_category().message(code));
}

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t limit) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("read", path, errno);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()).gcount() > 0) {
    bytes.append(block.data(), file.gcount());
    if (bytes.size() > limit) throw input_error("{} is larger than the limit of {} bytes", path.string(), limit);
  }
  if (file.bad()) fail("read", path, errno);
  return bytes;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  // A device, a pipe or a link is written through; renaming would replace it.
  const std::filesystem::file_status status = std::filesystem::symlink_status(path);
  const bool replace = !exists(status) || is_regular_file(status);
  const std::filesystem::path draft = replace ? fmt::format("{}.{}.part", path.string(), getpid()) : path.string();
  std::ofstream file(draft, std::ios::binary);
  file.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  file.close();
  if (file && (!replace || std::rename(draft.c_str(), path.c_str()) == 0)) return;
  const int code = errno;
  if (replace) unlink(draft.c_str());
  fail("write", path, code);
}

void write_secret_file(const std::filesystem::path& path, std::string_view bytes) {
  // A file behind a link keeps its mode when it is written.
  if (is_regular_file(path) && chmod(path.c_str(), 0600) != 0) fail("protect", path, errno);
  const mode_t usual = umask(0077);
  const std::shared_ptr<void> restore(nullptr, [usual](void*) { umask(usual); });
  write_file(path, bytes);
}

void make_output_folder(const std::filesystem::path& folder) {
  std::error_code error;
  create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw input_error("cannot write to the folder {}: {}", folder.string(), error.message());
}

}  // namespace hone
