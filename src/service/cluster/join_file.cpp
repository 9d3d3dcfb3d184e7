#include "service/cluster/join_file.h"

#include "service/cluster/pem.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/json.h"

namespace hone {
namespace {

constexpr int join_format = 1;
constexpr size_t most_bytes = 64 << 10;

}  // namespace

void write_join_file(const std::filesystem::path& path, const JoinFile& file) {
  const Json document{{"format", join_format},
                      {"address", file.address.text()},
                      {"name", file.name},
                      {"authority", file.identity.authority},
                      {"certificate", file.identity.certificate},
                      {"key", file.identity.key}};
  write_secret_file(path, to_text(document, 2) + "\n");
}

JoinFile read_join_file(const std::filesystem::path& path) {
  const std::string text = read_file(path, most_bytes);
  try {
    const Json document = Json::parse(text, [](int depth, Json::parse_event_t, Json&) { return depth < 2; });
    if (document.at("format") != join_format) throw InputError("a later version of Hone wrote it");
    JoinFile file{parse_address(document.at("address")),
                  document.at("name"),
                  {document.at("authority"), document.at("certificate"), document.at("key")}};
    const Certificate certificate = read_certificate(file.identity.certificate);
    const Key key = read_key(file.identity.key);
    if (!read_certificate(file.identity.authority) || !certificate || !key ||
        X509_check_private_key(certificate.get(), key.get()) != 1)
      throw InputError("its keys are damaged");
    return file;
  } catch (const Json::parse_error& error) {
    // The library's message would quote the text, which holds a key.
    throw input_error("{} is no join file: it is not JSON at byte {}", path.string(), error.byte);
  } catch (const std::exception& error) {
    throw input_error("{} is no usable join file: {}", path.string(), error.what());
  }
}

}  // namespace hone
