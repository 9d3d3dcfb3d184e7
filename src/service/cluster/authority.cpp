#include "service/cluster/authority.h"

#include <fcntl.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "service/cluster/pem.h"
#include "support/channel.h"
#include "support/errors.h"
#include "support/files.h"

namespace hone {
namespace {

constexpr const char* authority_file = "authority.pem";
constexpr size_t longest_name = 64;

void check(bool succeeded) {
  if (!succeeded) throw std::runtime_error("cannot make a certificate: " + openssl_error());
}

Key new_key() {
  Key key(EVP_EC_gen("P-256"));
  check(key != nullptr);
  return key;
}

/// It never expires, and so does not depend on clocks; revoking is what ends it. With no issuer, it signs itself.
Certificate certify(const std::string& name, EVP_PKEY* key, X509* issuer, EVP_PKEY* issuer_key,
                    std::initializer_list<std::pair<int, const char*>> extensions) {
  Certificate certificate(X509_new());
  X509* made = certificate.get();
  std::uint64_t serial = 0;
  check(made != nullptr && RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1);
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial);
  ASN1_TIME_set_string_X509(X509_getm_notBefore(made), "19700101000000Z");
  ASN1_TIME_set_string_X509(X509_getm_notAfter(made), "99991231235959Z");
  check(X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_UTF8,
                                   reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1);
  X509_set_issuer_name(made, X509_get_subject_name(issuer ? issuer : made));
  X509_set_pubkey(made, key);
  for (const auto& [kind, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, Freer<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, nullptr, kind, value));
    check(extension && X509_add_ext(made, extension.get(), -1) == 1);
  }
  check(X509_sign(made, issuer_key, EVP_sha256()) > 0);
  return certificate;
}

/// Keeps commands that run at the same moment apart, and has what they wrote survive a power cut.
class Change {
 public:
  explicit Change(const std::filesystem::path& folder)
      : folder_(check_call(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open " + folder.string())) {
    flock(folder_.get(), LOCK_EX);
  }
  ~Change() { syncfs(folder_.get()); }

 private:
  Descriptor folder_;
};

}  // namespace

bool Authority::create(const std::filesystem::path& folder) {
  create_directories(folder / "workers");
  for (const auto& each : {folder, folder / "workers"}) permissions(each, std::filesystem::perms::owner_all);
  const Change change(folder);
  if (exists(folder / authority_file)) return false;
  const Key key = new_key();
  const Certificate certificate =
      certify("Hone cluster", key.get(), nullptr, key.get(),
              {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"}, {NID_key_usage, "critical,keyCertSign"}});
  write_secret_file(folder / authority_file, pem_of(certificate.get()) + pem_of(key.get()));
  return true;
}

Authority::Authority(std::filesystem::path folder) : folder_(std::move(folder)) {
  if (!exists(folder_ / authority_file))
    throw input_error("there are no keys in {}; run 'hone cluster init' first", folder_.string());
  pem_ = read_file(folder_ / authority_file);
  if (!read_certificate(pem_) || !read_key(pem_))
    throw InputError((folder_ / authority_file).string() + " is damaged");
}

Identity Authority::issue(const std::string& name, const char* purpose) const {
  const Certificate own = read_certificate(pem_);
  const Key key = new_key();
  const Certificate issued = certify(name, key.get(), own.get(), read_key(pem_).get(),
                                     {{NID_basic_constraints, "critical,CA:FALSE"}, {NID_ext_key_usage, purpose}});
  return {pem_of(own.get()), pem_of(issued.get()), pem_of(key.get())};
}

// Only this certificate may serve, so a worker cannot pose as the coordinator.
Identity Authority::coordinator() const { return issue("coordinator", "serverAuth"); }

std::filesystem::path Authority::entry_for(const std::string& name) const {
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_'; };
  if (name.empty() || name.size() > longest_name || !std::ranges::all_of(name, is_allowed))
    throw input_error("a worker's name is 1 to {} letters, digits, '.', '-' and '_'", longest_name);
  return folder_ / "workers" / (name + ".pem");
}

std::string Authority::invite(std::string name, const Address& address,
                              const std::filesystem::path& join_file) const {
  const Change change(folder_);
  for (int number = 1; name.empty(); ++number) {
    if (!exists(entry_for(fmt::format("worker-{}", number)))) name = fmt::format("worker-{}", number);
  }
  const std::filesystem::path entry = entry_for(name);
  if (exists(entry) && file_size(entry) > 0)
    throw input_error("{} has been invited already; revoke it first, or choose another --name", name);
  const Identity identity = issue(name, "clientAuth");
  write_join_file(join_file, {address, name, identity});
  write_secret_file(entry, identity.certificate);
  return name;
}

// An empty entry stays, so that the name is not made up again for another machine.
void Authority::revoke(const std::string& name) const {
  const Change change(folder_);
  if (!exists(entry_for(name))) throw input_error("no worker named {} has been invited", name);
  write_secret_file(entry_for(name), "");
}

bool Authority::admits(const std::string& certificate) const {
  const Certificate shown = read_certificate(certificate);
  const std::filesystem::path entry = entry_for(common_name_of(shown.get()));
  const Certificate invited = exists(entry) ? read_certificate(read_file(entry)) : nullptr;
  return invited && X509_cmp(invited.get(), shown.get()) == 0;
}

}  // namespace hone
