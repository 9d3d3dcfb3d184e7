#include "service/cluster/pem.h"

#include <openssl/err.h>

#include <array>

namespace hone {
namespace {

using Stream = std::unique_ptr<BIO, Freer<BIO_free>>;

Stream reader_of(const std::string& text) {
  return Stream(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::string text_written_by(const auto& write) {
  const Stream stream(BIO_new(BIO_s_mem()));
  write(stream.get());
  char* data = nullptr;
  const auto size = BIO_get_mem_data(stream.get(), &data);
  return {data, data + size};
}

}  // namespace

Certificate read_certificate(const std::string& pem) {
  return Certificate(PEM_read_bio_X509(reader_of(pem).get(), nullptr, nullptr, nullptr));
}

Key read_key(const std::string& pem) {
  // Without a passphrase to try, OpenSSL would ask for one on the terminal.
  return Key(PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, nullptr, const_cast<char*>("")));
}

std::string pem_of(const X509* certificate) {
  return text_written_by([&](BIO* to) { PEM_write_bio_X509(to, certificate); });
}

std::string pem_of(const EVP_PKEY* key) {
  return text_written_by(
      [&](BIO* to) { PEM_write_bio_PrivateKey(to, key, nullptr, nullptr, 0, nullptr, nullptr); });
}

std::string common_name_of(const X509* certificate) {
  std::array<char, 128> name{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(), name.size());
  return name.data();
}

std::string openssl_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason ? reason : "";
}

}  // namespace hone
