#include "trial/worker/guest_helpers.h"

#include <cmath>
#include <cstring>

#include "kernel/ir/rounding.h"

namespace hone {
namespace {

template <class T>
constexpr char letter = std::is_floating_point_v<T> ? (sizeof(T) == 4 ? 'f' : 'd') : "hil"[sizeof(T) / 4];

template <class To, class From>
To low_bits(From value) {
  To result{};
  std::memcpy(&result, &value, std::min(sizeof(To), sizeof(From)));
  return result;
}

template <class T, class Function>
GuestHelper unary(std::string name, Function function) {
  return {std::move(name), {letter<decltype(function(T()))>, letter<T>}, [=](u64 x, u64) {
            return low_bits<u64>(function(low_bits<T>(x)));
          }};
}

template <class T, class Function>
GuestHelper binary(std::string name, Function function) {
  return {std::move(name), std::string(3, letter<T>),
          [=](u64 x, u64 y) { return low_bits<u64>(static_cast<T>(function(low_bits<T>(x), low_bits<T>(y)))); }};
}

template <class T>
void add_math(std::vector<GuestHelper>& all, const std::string& suffix) {
  all.insert(all.end(), {unary<T>("exp" + suffix, [](T x) { return std::exp(x); }),
                         unary<T>("log" + suffix, [](T x) { return std::log(x); }),
                         unary<T>("tanh" + suffix, [](T x) { return std::tanh(x); }),
                         unary<T>("erf" + suffix, [](T x) { return std::erf(x); }),
                         unary<T>("sin" + suffix, [](T x) { return std::sin(x); }),
                         unary<T>("cos" + suffix, [](T x) { return std::cos(x); }),
                         unary<T>("atan" + suffix, [](T x) { return std::atan(x); }),
                         unary<T>("floor" + suffix, [](T x) { return std::floor(x); }),
                         unary<T>("rint" + suffix, [](T x) { return std::rint(x); }),
                         unary<T>("sqrt" + suffix, [](T x) { return std::sqrt(x); }),
                         binary<T>("pow" + suffix, [](T x, T y) { return std::pow(x, y); }),
                         binary<T>("fmod" + suffix, [](T x, T y) { return std::fmod(x, y); })});
}

/// Generated code never divides by 0 or -1, but a faulty candidate might.
template <class T>
void add_divisions(std::vector<GuestHelper>& all, const std::string& sign, const std::string& size) {
  const auto is_safe = [](T divisor) { return divisor != 0 && (std::is_unsigned_v<T> || divisor != T(-1)); };
  all.push_back(binary<T>("__hexagon_" + sign + "div" + size, [=](T x, T y) { return is_safe(y) ? x / y : 0; }));
  all.push_back(binary<T>("__hexagon_" + sign + "mod" + size, [=](T x, T y) { return is_safe(y) ? x % y : 0; }));
}

std::vector<GuestHelper> make_helpers() {
  std::vector<GuestHelper> all{
      binary<double>("__hexagon_adddf3", std::plus()),
      binary<double>("__hexagon_subdf3", std::minus()),
      binary<double>("__hexagon_muldf3", std::multiplies()),
      binary<double>("__hexagon_divdf3", std::divides()),
      binary<float>("__hexagon_divsf3", std::divides()),
      unary<float>("__hexagon_sqrtf", [](float x) { return std::sqrt(x); }),
      unary<double>("__hexagon_sqrtdf2", [](double x) { return std::sqrt(x); }),
      unary<std::uint16_t>("__extendhfsf2",
                           [](std::uint16_t x) { return static_cast<float>(half_value(Type::f16, x)); }),
      unary<float>("__truncsfhf2", [](float x) { return half_bits(Type::f16, x); }),
      unary<double>("__truncdfhf2", [](double x) { return half_bits(Type::f16, x); })};
  add_math<float>(all, "f");
  add_math<double>(all, "");
  add_divisions<std::int32_t>(all, "", "si3");
  add_divisions<std::uint32_t>(all, "u", "si3");
  add_divisions<i64>(all, "", "di3");
  add_divisions<u64>(all, "u", "di3");
  return all;
}

}  // namespace

const std::vector<GuestHelper>& guest_helpers() {
  static const std::vector<GuestHelper> all = make_helpers();
  return all;
}

}  // namespace hone
