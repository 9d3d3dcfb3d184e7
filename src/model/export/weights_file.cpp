#include "model/export/weights_file.h"

#include <fmt/format.h>

#include <bit>
#include <fstream>

#include "hone/error.h"

namespace hone::model {
namespace {

constexpr std::string_view weights_runtime = R"(
static const char* stored$;

/* It gives each block's pages back, so that tables which are seldom read do not stay in memory. */
static int is_whole$(const unsigned long long* words) {
  unsigned long long sum = 0;
  if (words[0] != FILE_CHECKSUM) return 0;
  for (long long start = 0; start < FILE_BYTES / 8; start += BLOCK_WORDS) {
    const long long end = start + BLOCK_WORDS < FILE_BYTES / 8 ? start + BLOCK_WORDS : FILE_BYTES / 8;
    for (long long at = start ? start : 1; at < end; ++at) {
      sum = (sum ^ words[at]) * CHECKSUM_FACTOR;
      sum = sum << 32 | sum >> 32;
    }
    madvise((void*)(words + start), 8 * (end - start), MADV_DONTNEED);
  }
  return sum == FILE_CHECKSUM;
}

static int map_file$(const char* path) {
  struct stat about;
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return 0;
  const int has_its_size = fstat(file, &about) == 0 && about.st_size == FILE_BYTES;
  void* mapped = has_its_size ? mmap(0, FILE_BYTES, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (mapped == MAP_FAILED) return 0;
  if (is_whole$(mapped)) stored$ = mapped;
  else munmap(mapped, FILE_BYTES);
  return stored$ != 0;
}

/* The loader may know this code's file by a relative name, and the program may change its folder later. */
static char beside$[4096];
__attribute__((constructor)) static void find_own_folder$(void) {
  Dl_info own;
  struct link_map* module = 0;
  if (!dladdr1((void*)map_file$, &own, (void**)&module, RTLD_DL_LINKMAP)) module = 0;
  char* path = realpath(module && module->l_name[0] ? module->l_name : "/proc/self/exe", 0);
  if (path) snprintf(beside$, sizeof beside$, "%.*s/%s", (int)(strrchr(path, '/') - path), path, FILE_NAME);
  free(path);
}

static int map_weights$(const char* path) {
  if (stored$ || !HAS_WEIGHTS) return 1;
  return path ? map_file$(path) : map_file$(beside$) || map_file$(EXPORTED_FOLDER "/" FILE_NAME);
}
)";

/// It is odd, so each step of the checksum can be undone, and no change to one word goes unseen. The digits are
/// those of the golden ratio.
constexpr u64 checksum_factor = 0x9E3779B97F4A7C15;
constexpr i64 block_words = 1 << 19;

/// As `is_whole$` works it out. An exported library depends on no hashing library.
u64 checksum_after_first_word(std::istream& file) {
  u64 sum = 0;
  std::vector<u64> block(block_words);
  file.seekg(sizeof sum);
  while (file.read(reinterpret_cast<char*>(block.data()), block_words * sizeof sum).gcount() > 0) {
    for (const u64 word : std::span(block).first(file.gcount() / sizeof sum))
      sum = std::rotl((sum ^ word) * checksum_factor, 32);
  }
  return sum;
}

/// Every byte is escaped, so any text stays text.
std::string c_string(const std::string& text) {
  std::string escaped;
  for (const unsigned char byte : text) escaped += fmt::format("\\{:03o}", byte);
  return '"' + escaped + '"';
}

}  // namespace

u64 write_weights(Graph& graph, const Program& program, const std::filesystem::path& path) {
  std::ofstream file(path, std::ios::binary);
  file.seekp(program.file_bytes - 1).put(0);
  for (const auto& [id, offset] : program.stored) {
    const Bytes bytes = graph.bytes_of(id);
    file.seekp(offset).write(bytes->data(), static_cast<std::streamsize>(bytes->size()));
  }
  file.flush();
  std::ifstream written(path, std::ios::binary);
  const u64 checksum = checksum_after_first_word(written);
  file.seekp(0).write(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  file.close();
  if (!file)
    throw InputError(fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
  return checksum;
}

std::string weights_source(const Program& program, u64 checksum, const std::filesystem::path& folder) {
  std::string text = "#define _GNU_SOURCE\n";
  for (const char* header :
       {"dlfcn", "fcntl", "link", "pthread", "stdio", "stdlib", "string", "sys/mman", "sys/stat", "unistd"})
    text += fmt::format("#include <{}.h>\n", header);
  return text + fmt::format(
                    "#define FILE_BYTES {}LL\n#define FILE_CHECKSUM {}ULL\n#define CHECKSUM_FACTOR {}ULL\n#define "
                    "BLOCK_WORDS {}\n#define FILE_NAME {}\n#define EXPORTED_FOLDER {}\n"
                    "enum {{ HAS_WEIGHTS = {:d}, PORTS = {}, NO_WEIGHTS = 5 }};\n{}",
                    program.file_bytes, checksum, checksum_factor, block_words,
                    c_string(program.ports.name + ".weights"), c_string(folder), !program.stored.empty(),
                    program.ports.tensors.size(), weights_runtime);
}

}  // namespace hone::model
