#pragma once

#include <openssl/pem.h>

#include <memory>
#include <string>

/// OpenSSL's certificates and keys, to and from text.
namespace hone {

template <auto free>
struct Freer {
  void operator()(auto* pointer) const { free(pointer); }
};

using Certificate = std::unique_ptr<X509, Freer<X509_free>>;
using Key = std::unique_ptr<EVP_PKEY, Freer<EVP_PKEY_free>>;

/// The first one in the text, or null.
Certificate read_certificate(const std::string& pem);
Key read_key(const std::string& pem);

std::string pem_of(const X509* certificate);
std::string pem_of(const EVP_PKEY* key);
std::string common_name_of(const X509* certificate);

/// Takes the thread's errors, and gives the reason for the first.
std::string openssl_error();

}  // namespace hone
