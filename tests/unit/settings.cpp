#include "service/config/settings.h"

#include <catch2/catch.hpp>

#include "service/cluster/frame_limit.h"
#include "support/files.h"
#include "tests/support/kernels.h"

namespace hone::test {
namespace {

Settings settings_from(const std::string& text) {
  const ScratchFolder folder;
  write_file(folder / "honed.toml", text);
  return read_settings(folder / "honed.toml");
}

}  // namespace

TEST_CASE("the annotated configuration holds the defaults") {
  CHECK(read_settings(HONE_SOURCE_DIR "/config/honed.toml") == Settings());
}

TEST_CASE("a configuration reads the same however it was saved") {
  const Settings expected{.credits = 3, .listen = Address{"::1", 7411}};
  CHECK(settings_from("[device]\ncredits = 3\n[cluster]\nlisten = '[::1]:7411'") == expected);
  CHECK(settings_from("\xEF\xBB\xBF[device]\r\n\r\n\tcredits\t= 3 \r\n[cluster]\r\nlisten = '[::1]:7411'\r\n") ==
        expected);
}

TEST_CASE("a bad setting is refused with its place") {
  const auto [text, message] = GENERATE(table<std::string, std::string>(
      {{"[device]\ncredit = 3", ":2:1: there is no setting 'device.credit'"},
       {"[device]\ncredits = 0", ":2:11: device.credits: expected an integer from 1 to 256"},
       {"[device]\nenabled = 'no'", "expected true or false"},
       {"credits = 3", "'credits' is no [section]"},
       {"[cluster]\nlisten = 'host'", "'host' is not HOST:PORT"},
       {"[log]\nlevel = 'loud'", "expected one of debug"},
       {"[log", "honed.toml:1:"},
       {"a = " + std::string(5000, '['), "nested"}}));
  CHECK_THROWS_WITH(settings_from(text), Catch::Contains(message));
}

TEST_CASE("a frame's length is checked however the stream is cut up") {
  const auto frame = [](std::uint32_t claimed, size_t sent) {
    std::string bytes(FrameLimit::header_bytes + sent, '\xFF');
    for (int at = 0; at < 4; ++at) bytes[4 + at] = static_cast<char>(claimed >> (24 - 8 * at));
    return bytes;
  };
  const size_t piece = GENERATE(1, 7, 1000);
  const auto feed = [&](std::string_view bytes) {
    FrameLimit limit;
    for (size_t at = 0; at < bytes.size(); at += piece) limit.inspect(bytes.substr(at, piece));
  };
  const std::string healthy = frame(0, 0) + frame(300, 300) + frame(1, 1);
  CHECK_NOTHROW(feed(healthy + frame(64 << 20, 9)));
  CHECK_THROWS_WITH(feed(healthy + frame(512 << 20, 0)), Catch::Contains("beyond the limit"));
}

}  // namespace hone::test
