// Tensors and dicts, to messages and back. Inline, since it serves plugins and programs alike.
#pragma once

#include <tenon_serving.pb.h>

#include <bit>
#include <tenon/dict.hpp>

namespace tenon::serving {

static_assert(std::endian::native == std::endian::little, "elements are sent as they lie");

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

constexpr DType dtypes[] = {DType::boolean, DType::int8,    DType::int16,    DType::int32,
                            DType::int64,   DType::uint8,   DType::uint16,   DType::uint32,
                            DType::uint64,  DType::float16, DType::bfloat16, DType::float32,
                            DType::float64};

/// The type that `spell` gives this name.
template <class Spell>
DType dtype_named(const std::string& name, Spell spell) {
  for (const DType dtype : dtypes) {
    if (spell(dtype) == name) return dtype;
  }
  std::vector<std::string> known;
  for (const DType dtype : dtypes) known.push_back(spell(dtype));
  fail(TN_INVALID, "the type ", quote(name), " is none of ", join(known));
}

template <class Message>
Message parsed(std::string_view bytes) {
  Message message;
  if (bytes.size() > INT32_MAX || !message.ParseFromArray(bytes.data(), std::ssize(bytes)))
    fail(TN_INVALID, "the message is not a ", message.GetTypeName());
  return message;
}

/// Of row-major host data.
inline std::string_view bytes_of(const Tensor& host) {
  return {static_cast<const char*>(host.data()), static_cast<size_t>(host.bytes())};
}

/// Allocates nothing unless the bytes fill the shape.
inline Tensor tensor_of(RuntimeRef runtime, DType dtype, const Shape& shape,
                        std::string_view bytes) {
  const int64_t size = size_of(dtype);
  require(std::ssize(bytes) % size == 0 && std::ssize(bytes) / size == element_count(shape),
          bytes.size(), " bytes are not the elements of ", dtype, shape);
  require(dtype != DType::boolean || bytes.find_first_not_of({"\0\1", 2}) == bytes.npos,
          "a bool must be 0 or 1");
  Tensor tensor = Tensor::empty(runtime, dtype, shape);
  std::ranges::copy(bytes, static_cast<char*>(tensor.mutable_data()));
  return tensor;
}

/// A placeholder goes without data.
inline void put(const char* name, const Tensor& tensor, v1::Tensor& message) {
  message.set_name(name);
  message.set_dtype(to_string(tensor.dtype()));
  message.mutable_shape()->Add(tensor.extents().begin(), tensor.extents().end());
  if (tensor.info().kind != TN_TENSOR_PLACEHOLDER)
    *message.mutable_data() = bytes_of(tensor.to_host());
}

enum class Data { required, optional };

inline Tensor tensor_of(RuntimeRef runtime, const v1::Tensor& message, Data data = Data::required) {
  return in_context(quote(message.name()), [&] {
    const DType dtype = dtype_named(message.dtype(), [](DType known) { return to_string(known); });
    const Shape shape(message.shape().begin(), message.shape().end());
    return data == Data::optional && !message.has_data()
               ? Tensor::placeholder(runtime, dtype, shape)
               : tensor_of(runtime, dtype, shape, message.data());
  });
}

/// Its numbers and texts.
inline void put(const Dict& dict, Repeated<v1::Entry>& messages) {
  for (size_t index = 0; index < dict.size(); ++index) {
    const tn_entry& entry = dict.entry(index);
    if (entry.kind == TN_ENTRY_TENSOR || entry.kind == TN_ENTRY_GRAPH) continue;
    v1::Entry& message = *messages.Add();
    message.set_key(entry.key);
    message.set_is_list(entry.is_list);
    for (uint64_t item = 0; item < entry.count; ++item) {
      if (entry.kind == TN_ENTRY_INT) {
        message.add_integers(static_cast<const int64_t*>(entry.items)[item]);
      } else if (entry.kind == TN_ENTRY_FLOAT) {
        message.add_numbers(static_cast<const double*>(entry.items)[item]);
      } else {
        message.add_texts(static_cast<const char* const*>(entry.items)[item]);
      }
    }
  }
}

inline Dict dict_of(const Repeated<v1::Entry>& messages) {
  Dict dict;
  for (const v1::Entry& message : messages) {
    const auto store = [&](tn_entry_kind kind, const auto& items) {
      const auto count = static_cast<uint64_t>(items.size());
      dict.set(tn_entry{sizeof(tn_entry), message.key().c_str(), kind,
                        message.is_list() || count != 1, items.data(), count});
    };
    if (!message.integers().empty()) {
      store(TN_ENTRY_INT, message.integers());
    } else if (!message.numbers().empty()) {
      store(TN_ENTRY_FLOAT, message.numbers());
    } else {
      std::vector<const char*> texts;
      for (const std::string& text : message.texts()) texts.push_back(text.c_str());
      store(TN_ENTRY_STRING, texts);
    }
  }
  return dict;
}

}  // namespace tenon::serving
