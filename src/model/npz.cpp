#include "model/npz.h"

#include <fmt/ranges.h>
#include <zip.h>

#include <cstring>
#include <regex>
#include <sstream>

#include "kernel/check/number.h"
#include "model/onnx/file.h"

namespace hone::model {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
/// numpy's own limit.
constexpr size_t longest_header = 10'000;

/// One `.npy` file in the archive, as numpy's `format` module describes it.
class NpyReader {
 public:
  NpyReader(zip_t* archive, zip_uint64_t entry) : file_(zip_fopen_index(archive, entry, 0), zip_fclose) {
    require(file_ != nullptr, "it cannot be read: {}", zip_strerror(archive));
    require(take(npy_magic.size()) == npy_magic, "it is not an array");
    const std::string length_bytes = take(take(2)[0] == 1 ? 2 : 4);
    size_t length = 0;
    std::memcpy(&length, length_bytes.data(), length_bytes.size());
    require(length <= longest_header, "its header is too long");
    header_ = take(length);
  }

  std::string shape_text() const {
    std::string shape = field(R"('shape': *\(([^)]*)\))");
    std::erase(shape, ' ');
    if (shape.ends_with(',')) shape.pop_back();
    return shape;
  }

  std::string elements_for(const Tensor& port) {
    const std::string shape = shape_text();
    require(shape == fmt::to_string(fmt::join(port.shape, ",")), "it has the shape [{}], and the model's is [{}]",
            printable(shape), fmt::join(port.shape, ","));
    const Type type = stored_type(port.type);
    std::string stored = take(port.elements() * bytes_of(type));
    // Only a read past the end verifies the entry's checksum.
    char past = 0;
    require(zip_fread(file_.get(), &past, 1) == 0, "it is damaged");
    const bool by_columns = field("'fortran_order': *(True|False)") == "True";
    if (type == port.type && !by_columns) return stored;
    std::string converted(port.bytes(), '\0');
    for (i64 at = 0; at < port.elements(); ++at) {
      const Number number = read_number(type, stored.data(), by_columns ? column_major(at, port) : at);
      const double real = is_float(type) ? number.real : static_cast<double>(number.integer);
      const i64 integer = is_float(type) ? saturate_to(Type::i64, real) : number.integer;
      require(is_float(port.type) || static_cast<double>(wrap_to(port.type, integer)) == real,
              "it holds {}, and the model's type is {}", real, name_of(port.type));
      write_number(port.type, real, integer, converted.data() + at * bytes_of(port.type));
    }
    return converted;
  }

 private:
  static i64 column_major(i64 row_major, const Tensor& port) {
    i64 position = 0;
    for (int dim = count_of(port.shape) - 1; dim >= 0; row_major /= port.shape[dim--])
      position = position * port.shape[dim] + row_major % port.shape[dim];
    return position;
  }

  std::string take(size_t count) {
    std::string bytes(count, '\0');
    require(std::cmp_equal(zip_fread(file_.get(), bytes.data(), count), count), "it is damaged or cut short");
    return bytes;
  }

  std::string field(const char* pattern) const {
    std::smatch match;
    require(std::regex_search(header_, match, std::regex(pattern)), "it is not a plain array");
    return match[1];
  }

  Type stored_type(Type wanted) const {
    static const std::map<std::string, Type> types{{"<f2", Type::f16}, {"<f4", Type::f32}, {"<f8", Type::f64},
                                                   {"|b1", Type::u8},  {"|u1", Type::u8},  {"|i1", Type::i8},
                                                   {"<u2", Type::u16}, {"<u4", Type::u32}, {"<i2", Type::i16},
                                                   {"<i4", Type::i32}, {"<i8", Type::i64}};
    const std::string code = field("'descr': *'([^']*)'");
    // numpy has no bfloat16, so those come as their bits.
    if (wanted == Type::bf16 && (code == "<u2" || code.ends_with("V2"))) return wanted;
    require(types.contains(code), "its type is '{}', and the model's is {}", printable(code), name_of(wanted));
    return types.at(code);
  }

  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
  std::string header_;
};

/// Visits the array of each port that has one, with the port's position.
void for_each_array(const std::string& path, const std::vector<Tensor>& ports,
                    const std::function<void(size_t, NpyReader)>& visit) {
  int code = 0;
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(path.c_str(), ZIP_RDONLY, &code),
                                                               zip_discard);
  require(archive != nullptr, "{}: {}", path,
          code == ZIP_ER_NOENT ? "there is no such file"
                               : "it cannot be read as an .npz file, which numpy.savez writes");
  for (size_t at = 0; at < ports.size(); ++at) {
    zip_int64_t entry = zip_name_locate(archive.get(), (ports[at].name + ".npy").c_str(), 0);
    if (entry < 0) entry = zip_name_locate(archive.get(), fmt::format("arr_{}.npy", at).c_str(), 0);
    try {
      if (entry >= 0) visit(at, NpyReader(archive.get(), entry));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: the array for '{}': {}", path, printable(ports[at].name), error.what()));
    }
  }
}

}  // namespace

std::vector<std::optional<std::string>> read_npz(const std::string& path, const std::vector<Tensor>& ports) {
  std::vector<std::optional<std::string>> arrays(ports.size());
  for_each_array(path, ports, [&](size_t at, NpyReader array) { arrays[at] = array.elements_for(ports[at]); });
  return arrays;
}

SizeValues sizes_in_npz(const std::string& path, const Kernel& ports) {
  SizeValues values = mapped(ports.sizes, [](const RunTimeSize& size) { return size.range.low; });
  const std::vector<Tensor> inputs =
      filtered(ports.tensors, [](const Tensor& port) { return port.role == Role::input; });
  for_each_array(path, inputs, [&](size_t at, const NpyReader& array) {
    std::istringstream extents(array.shape_text());
    for (const Index& length : inputs[at].lengths()) {
      i64 extent = 0;
      (extents >> extent).ignore();
      for (int size = 0; size < count_of(values); ++size) {
        const auto& [name, range] = ports.sizes[size];
        if (length.is_constant() || length != size_variable(size, range)) continue;
        require(extent >= range.low && extent <= range.high, "its {} is {}, outside {}..{}", name, extent,
                range.low, range.high);
        values[size] = extent;
      }
    }
  });
  return values;
}

}  // namespace hone::model
