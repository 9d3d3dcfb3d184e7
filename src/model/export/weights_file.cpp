#include "model/export/weights_file.h"

#include <fmt/format.h>

#include <fstream>

#include "hone/error.h"

namespace hone::model {
namespace {

constexpr std::string_view weights_runtime = R"(
static const char* stored$;

static int map_file$(const char* path) {
  struct stat about;
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return 0;
  const int has_its_size = fstat(file, &about) == 0 && about.st_size == FILE_BYTES;
  void* mapped = has_its_size ? mmap(0, FILE_BYTES, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close(file);
  if (mapped == MAP_FAILED) return 0;
  if (*(const unsigned long long*)mapped == FILE_HASH) stored$ = mapped;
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

/// Every byte is escaped, so any text stays text.
std::string c_string(const std::string& text) {
  std::string escaped;
  for (const unsigned char byte : text) escaped += fmt::format("\\{:03o}", byte);
  return '"' + escaped + '"';
}

}  // namespace

u64 write_weights(Graph& graph, const Program& program, const std::filesystem::path& path) {
  std::ofstream file(path, std::ios::binary);
  u64 hash = 0;
  for (const auto& [id, offset] : program.stored) {
    const Bytes bytes = graph.bytes_of(id);
    hash = XXH3_64bits_withSeed(bytes->data(), bytes->size(), hash + offset);
    file.seekp(offset).write(bytes->data(), static_cast<std::streamsize>(bytes->size()));
  }
  file.seekp(0).write(reinterpret_cast<const char*>(&hash), sizeof hash);
  file.close();
  if (!file)
    throw InputError(fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
  resize_file(path, program.file_bytes);
  return hash;
}

std::string weights_source(const Program& program, u64 hash, const std::filesystem::path& folder) {
  std::string text = "#define _GNU_SOURCE\n";
  for (const char* header :
       {"dlfcn", "fcntl", "link", "pthread", "stdio", "stdlib", "string", "sys/mman", "sys/stat", "unistd"})
    text += fmt::format("#include <{}.h>\n", header);
  return text +
         fmt::format(
             "#define FILE_BYTES {}LL\n#define FILE_HASH {}ULL\n#define FILE_NAME {}\n#define EXPORTED_FOLDER {}\n"
             "enum {{ HAS_WEIGHTS = {:d}, PORTS = {}, NO_WEIGHTS = 5 }};\n{}",
             program.file_bytes, hash, c_string(program.ports.name + ".weights"), c_string(folder),
             !program.stored.empty(), program.ports.tensors.size(), weights_runtime);
}

}  // namespace hone::model
