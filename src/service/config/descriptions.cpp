#include "service/config/descriptions.h"

#include <fmt/format.h>

#include <array>

#include "hone/error.h"
#include "service/config/toml_fields.h"

namespace hone {
namespace {

/// 0 stands for what is typical of the architecture.
struct Figures {
  int cores = 0;
  int megahertz = 0;
  std::array<int, 3> cache_kib{};
  int vtcm_kib = 0;
};

Hardware hardware_of(const std::string& family, const Figures& given) {
  const Figures typical =
      family == "hexagon" ? Figures{1, 1000, {32, 512, 512}, 256} : Figures{4, 2500, {64, 512, 4096}};
  const auto figure = [](int own, int otherwise) { return own > 0 ? own : otherwise; };
  Hardware hardware;
  hardware.cores = hardware.threads = family == "hexagon" ? 1 : figure(given.cores, typical.cores);
  hardware.megahertz = figure(given.megahertz, typical.megahertz);
  hardware.l1_bytes = i64{figure(given.cache_kib[0], typical.cache_kib[0])} << 10;
  hardware.l2_bytes = i64{figure(given.cache_kib[1], typical.cache_kib[1])} << 10;
  hardware.l3_bytes = std::max(hardware.l2_bytes, i64{figure(given.cache_kib[2], typical.cache_kib[2])} << 10);
  hardware.vtcm_bytes = family == "hexagon" ? i64{figure(given.vtcm_kib, typical.vtcm_kib)} << 10 : 0;
  // Estimates for other figures are not to be ranked with these.
  hardware.model = fmt::format("{} MHz, with caches of {}, {} and {} KiB", hardware.megahertz,
                               hardware.l1_bytes >> 10, hardware.l2_bytes >> 10, hardware.l3_bytes >> 10);
  if (hardware.vtcm_bytes > 0) hardware.model += fmt::format(", and {} KiB of VTCM", hardware.vtcm_bytes >> 10);
  return hardware;
}

std::pair<std::string, Description> read_description(const std::filesystem::path& path) {
  using namespace toml_fields;
  std::string family;
  Description description;
  Figures figures;
  const auto text = [](std::string& field) -> Reader {
    return [&field](const toml::node& node) { field = toml_fields::text_of(node); };
  };
  const Reader extensions = [&](const toml::node& node) {
    if (!node.is_array()) throw InputError("expected a list, such as [\"dotprod\"]");
    description.extensions.emplace();
    for (const toml::node& each : *node.as_array()) description.extensions->push_back(toml_fields::text_of(each));
  };
  constexpr int most_kib = 1 << 22;
  read_sections(path, {{"processor.about", text(description.about)},
                       {"processor.architecture", one_of(family, {"cpu", "aarch64", "hexagon"})},
                       {"processor.cpu", text(description.cpu)},
                       {"processor.extensions", extensions},
                       {"machine.cores", integer(figures.cores, 1, 1024)},
                       {"machine.megahertz", integer(figures.megahertz, 1, 100'000)},
                       {"machine.l1_kib", integer(figures.cache_kib[0], 1, most_kib)},
                       {"machine.l2_kib", integer(figures.cache_kib[1], 1, most_kib)},
                       {"machine.l3_kib", integer(figures.cache_kib[2], 1, most_kib)},
                       {"machine.vtcm_kib", integer(figures.vtcm_kib, 1, most_kib)}});
  if (family.empty() || description.cpu.empty())
    throw InputError(path.string() + ": [processor] needs an architecture and a cpu");
  description.hardware = hardware_of(family, figures);
  return {family + ":" + path.stem().string(), std::move(description)};
}

}  // namespace

std::map<std::string, Description> read_descriptions(const std::vector<std::filesystem::path>& folders) {
  std::map<std::string, Description> all;
  for (const std::filesystem::path& folder : folders) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
      if (entry.path().extension() != ".toml" || entry.path().filename().string().starts_with('.')) continue;
      auto [target, description] = read_description(entry.path());
      all[target] = std::move(description);
    }
  }
  return all;
}

Description describe_target(const std::string& target, const std::vector<std::filesystem::path>& folders) {
  const std::string family = target.substr(0, target.find(':'));
  const std::string name = target.substr(family.size() + 1);
  // Only its own file is read, so that a damaged one stands in the way of no other target.
  for (auto folder = folders.rbegin(); folder != folders.rend() && name.find('/') == std::string::npos; ++folder) {
    std::error_code absent;
    if (!std::filesystem::exists(*folder / (name + ".toml"), absent)) continue;
    if (auto [found, description] = read_description(*folder / (name + ".toml")); found == target)
      return std::move(description);
  }
  return {.cpu = family == "hexagon" && name.starts_with('v') ? family + name : name,
          .hardware = hardware_of(family, {})};
}

}  // namespace hone
