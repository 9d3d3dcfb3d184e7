#pragma once

#include <msgpack.hpp>
#include <string>
#include <string_view>

namespace hone {

/// Specialised by HONE_WIRE for each struct that travels between Hone's own processes.
template <class T>
struct WireFields;

template <class T>
concept WireStruct = requires(T& value) { WireFields<T>::of(value); };

template <class T>
std::string encode(const T& value) {
  msgpack::sbuffer buffer;
  msgpack::pack(buffer, value);
  return {buffer.data(), buffer.size()};
}

template <class T>
T decode(std::string_view bytes) {
  T value{};
  msgpack::unpack(bytes.data(), bytes.size()).get().convert(value);
  return value;
}

}  // namespace hone

/// Lists a struct's fields, as `x.field`. It travels as a msgpack array, so new fields go at the end.
#define HONE_WIRE(Type, ...)                                                          \
  template <>                                                                         \
  struct hone::WireFields<Type> {                                                     \
    static auto of(auto& x) { return msgpack::type::make_define_array(__VA_ARGS__); } \
  }

namespace msgpack {
MSGPACK_API_VERSION_NAMESPACE(MSGPACK_DEFAULT_API_NS) {
  namespace adaptor {

  template <class T>
  struct pack<T, std::enable_if_t<hone::WireStruct<T> || std::is_enum_v<T>>> {
    template <class Stream>
    packer<Stream>& operator()(packer<Stream>& out, const T& value) const {
      if constexpr (std::is_enum_v<T>) {
        out.pack(static_cast<int>(value));
      } else {
        hone::WireFields<T>::of(value).msgpack_pack(out);
      }
      return out;
    }
  };

  template <class T>
  struct convert<T, std::enable_if_t<hone::WireStruct<T> || std::is_enum_v<T>>> {
    const msgpack::object& operator()(const msgpack::object& in, T& value) const {
      if constexpr (std::is_enum_v<T>) {
        value = static_cast<T>(in.as<int>());
      } else {
        hone::WireFields<T>::of(value).msgpack_unpack(in);
      }
      return in;  // NOLINT(bugprone-return-const-ref-from-parameter): msgpack asks for this signature.
    }
  };

  }  // namespace adaptor
}
}  // namespace msgpack
