#include "model/onnx/file.h"

#include <charconv>
#include <fstream>

#include "kernel/check/number.h"

namespace hone::model {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

constexpr size_t longest_printed_name = 80;
/// Protobuf's own.
constexpr std::uintmax_t largest_file = INT32_MAX;

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// Hugging Face's cache links a model and its data to files that stand together elsewhere, so that folder counts
/// too.
fs::path external_file(const std::string& location, const fs::path& model) {
  const fs::path relative(location);
  const auto refuse = [&](std::string_view why) {
    return InputError(fmt::format("its data is in '{}', which {}", printable(location), why));
  };
  if (relative.is_absolute() || std::ranges::count(relative, "..") > 0)
    throw refuse("is outside the model's folder");
  std::error_code error;
  fs::path file = fs::canonical(model.parent_path() / relative, error);
  if (error) throw refuse("cannot be read: " + error.message());
  if (!is_inside(file, fs::canonical(model.parent_path())) &&
      file.parent_path() != fs::canonical(model).parent_path())
    throw refuse("links to outside the model's folder");
  if (!is_regular_file(file)) throw refuse("is not a file");
  return file;
}

void link_external_data(Value& constant, const TensorProto& tensor, const fs::path& model) {
  const i64 bytes = constant.bytes();
  std::map<std::string, std::string> fields{{"offset", "0"}, {"length", std::to_string(bytes)}};
  for (const auto& entry : tensor.external_data()) fields[entry.key()] = entry.value();
  const auto number = [&](const char* name) {
    const std::string& text = fields[name];
    i64 value = -1;
    const char* end = text.data() + text.size();
    require(std::from_chars(text.data(), end, value).ptr == end && value >= 0, "the {} of its data is '{}'", name,
            printable(text));
    return value;
  };
  const fs::path file = external_file(fields["location"], model);
  const i64 offset = number("offset");
  require(number("length") == bytes, "it has {} bytes of data, but its shape needs {}", number("length"), bytes);
  const auto size = static_cast<i64>(file_size(file));
  require(offset <= size - bytes, "its {} bytes at {} are not within the {} of {}", bytes, offset, size,
          file.string());
  constant.file = file;
  constant.fetch = [=] {
    std::string data(bytes, '\0');
    if (!std::ifstream(file, std::ios::binary).seekg(offset).read(data.data(), bytes))
      throw InputError("cannot read " + file.string());
    return data;
  };
}

std::string listed_data(const TensorProto& tensor, Type type) {
  std::string data;
  const auto append = [&](const auto& numbers, Type as) {
    data.resize(numbers.size() * bytes_of(type));
    for (char* element = data.data(); const auto number : numbers) {
      write_number(as, static_cast<double>(number), is_float(as) ? 0 : static_cast<i64>(number), element);
      element += bytes_of(type);
    }
  };
  if (type == Type::f32) {
    append(tensor.float_data(), type);
  } else if (type == Type::f64) {
    append(tensor.double_data(), type);
  } else if (type == Type::i64) {
    append(tensor.int64_data(), type);
  } else if (type == Type::u32) {
    append(tensor.uint64_data(), type);
  } else {
    // ONNX lists every narrower type here, and halves as their bits.
    append(tensor.int32_data(), is_half(type) ? Type::i16 : type);
  }
  return data;
}

}  // namespace

onnx::ModelProto read_model(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = file_size(path, error);
  std::ifstream file;
  if (!error) file.open(path, std::ios::binary);
  if (!file.is_open())
    throw InputError("it cannot be read: " + (error ? error.message() : std::generic_category().message(errno)));
  if (size > largest_file) throw InputError("it is larger than ONNX's limit of 2 GiB; save it with external data");
  onnx::ModelProto model;
  if (model.ParseFromIstream(&file) && model.has_graph() && model.opset_import_size() > 0) return model;
  std::string start(32, '\0');
  std::ifstream(path).read(start.data(), count_of(start));
  throw InputError(start.starts_with("version https://git-lfs")
                       ? "it is a Git LFS pointer, not the model; run 'git lfs pull'"
                   : size == 0 ? "it is empty"
                               : "it is not an ONNX model, or is damaged or cut short");
}

Type type_of(i64 onnx_type) {
  switch (onnx_type) {
    case TensorProto::FLOAT: return Type::f32;
    case TensorProto::DOUBLE: return Type::f64;
    case TensorProto::FLOAT16: return Type::f16;
    case TensorProto::BFLOAT16: return Type::bf16;
    case TensorProto::BOOL:
    case TensorProto::UINT8: return Type::u8;
    case TensorProto::INT8: return Type::i8;
    case TensorProto::INT16: return Type::i16;
    case TensorProto::UINT16: return Type::u16;
    case TensorProto::UINT32: return Type::u32;
    case TensorProto::INT32: return Type::i32;
    case TensorProto::INT64: return Type::i64;
    default: break;
  }
  const std::string& name = onnx::TensorProto_DataType_Name(static_cast<int>(onnx_type));
  throw Unsupported("of the element type " + (name.empty() ? "numbered " + std::to_string(onnx_type) : name));
}

Value constant_of(TensorProto& tensor, const fs::path& model) {
  Value value{{.type = type_of(tensor.data_type()), .shape = {tensor.dims().begin(), tensor.dims().end()}},
              Value::Kind::plain,
              true};
  require(std::ranges::none_of(value.shape, [](i64 extent) { return extent < 0; }), "it has a negative extent");
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    link_external_data(value, tensor, model);
    return value;
  }
  value.data = std::make_shared<std::string>(tensor.has_raw_data() ? std::move(*tensor.mutable_raw_data())
                                                                   : listed_data(tensor, value.type));
  require(std::cmp_equal(value.data->size(), value.bytes()), "it has {} bytes of data, but its shape needs {}",
          value.data->size(), value.bytes());
  // Its lists would otherwise keep their memory.
  TensorProto().Swap(&tensor);
  return value;
}

std::string printable(std::string_view name) {
  std::string text(name.substr(0, longest_printed_name));
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, '?');
  return text;
}

}  // namespace hone::model
