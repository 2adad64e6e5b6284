#include "file_writer.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#include <tenon_onnx.pb.h>

#include <cstring>
#include <filesystem>

#include "common/atomic_file.hpp"
#include "common/onnx/conventions.hpp"

namespace tenon::onnx {
namespace {

/// Smaller tensors stay in the model's file, where shape inference looks for them.
constexpr int64_t least_external_bytes = 1024;
/// External tensors start on pages, so that they can be mapped.
constexpr uint64_t page_bytes = 4096;

/// What precedes a field's `length` bytes on the wire.
std::string field_header(int field, uint64_t length) {
  using Wire = google::protobuf::internal::WireFormatLite;
  using Stream = google::protobuf::io::CodedOutputStream;
  uint8_t bytes[16];
  uint8_t* end = Wire::WriteTagToArray(field, Wire::WIRETYPE_LENGTH_DELIMITED, bytes);
  return {bytes, Stream::WriteVarint64ToArray(length, end)};
}

/// A file's contents: bytes that are at hand, alternating with the elements of tensors.
class Contents {
 public:
  uint64_t size() const { return size_; }

  void append(std::string bytes, const Tensor& elements = {}) {
    size_ += bytes.size() + (elements ? elements.bytes() : 0);
    pieces_.push_back({std::move(bytes), elements});
  }

  void append_field(int field, Contents&& inner) {
    append(field_header(field, inner.size()));
    for (Piece& piece : inner.pieces_) append(std::move(piece.bytes), piece.elements);
  }

  template <class File>
  void write(File& file) const {
    for (const Piece& piece : pieces_) {
      file.write(piece.bytes.data(), piece.bytes.size());
      if (!piece.elements) continue;
      const Tensor host = piece.elements.to_host();
      file.write(host.data(), host.bytes());
    }
  }

 private:
  struct Piece {
    std::string bytes;
    Tensor elements;
  };

  std::vector<Piece> pieces_;
  uint64_t size_ = 0;
};

struct MemoryFile {
  std::byte* end;

  void write(const void* data, size_t bytes) {
    std::memcpy(end, data, bytes);
    end += bytes;
  }
};

struct ExternalFile {
  std::string name;
  Contents contents{};

  void add(const Tensor& tensor, TensorProto& proto) {
    const uint64_t gap = -contents.size() % page_bytes;
    proto.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", name},
                                     {"offset", cat(contents.size() + gap)},
                                     {"length", cat(tensor.bytes())}}) {
      Property& property = *proto.add_external_data();
      property.set_key(key);
      property.set_value(value);
    }
    contents.append(std::string(gap, '\0'), tensor);
  }
};

Contents tensor_message(const Initializer& initializer, ExternalFile* external) {
  const Tensor& tensor = initializer.tensor;
  TensorProto proto;
  proto.set_name(initializer.name);
  describe_tensor(tensor, proto);
  Contents message;
  if (external && tensor.bytes() >= least_external_bytes) {
    external->add(tensor, proto);
    message.append(proto.SerializeAsString());
  } else {
    message.append(proto.SerializeAsString());
    message.append(field_header(TensorProto::kRawDataFieldNumber, tensor.bytes()), tensor);
  }
  return message;
}

/// Messages that follow one another merge, so the graph can be set between two halves of the rest.
/// That keeps the fields in the order of their numbers, by which readers recognise the format.
class ModelMessage {
 public:
  explicit ModelMessage(ModelDraft& draft) : initializers_(draft.initializers()) {
    ModelProto& model = draft.model();
    graph_ = model.graph().SerializeAsString();
    model.clear_graph();
    ModelProto tail;
    tail.mutable_opset_import()->Swap(model.mutable_opset_import());
    tail.mutable_metadata_props()->Swap(model.mutable_metadata_props());
    head_ = model.SerializeAsString();
    tail_ = tail.SerializeAsString();
  }

  Contents contents(ExternalFile* external) const {
    Contents graph;
    graph.append(graph_);
    for (const Initializer& initializer : initializers_) {
      graph.append_field(GraphProto::kInitializerFieldNumber,
                         tensor_message(initializer, external));
    }
    Contents model;
    model.append(head_);
    model.append_field(ModelProto::kGraphFieldNumber, std::move(graph));
    model.append(tail_);
    return model;
  }

 private:
  const std::vector<Initializer>& initializers_;
  std::string head_;
  std::string graph_;
  std::string tail_;
};

void expect_within_limit(uint64_t bytes, const std::string& path) {
  if (bytes < max_message_bytes) return;
  fail(TN_UNSUPPORTED, "cannot write ", path, ": even without its weights it takes ",
       byte_text(bytes), ", and an ONNX file holds less than 2 GiB");
}

}  // namespace

void write_files(ModelDraft draft, const std::string& path, uint64_t external_from) {
  expect_within_limit(draft.model().ByteSizeLong(), path);
  const ModelMessage message(draft);
  AtomicFile file(path);
  if (const Contents whole = message.contents(nullptr);
      whole.size() < std::min(external_from, max_message_bytes)) {
    whole.write(file);
  } else {
    const std::string data_path = path + ".data";
    ExternalFile external{std::filesystem::path(data_path).filename()};
    const Contents rest = message.contents(&external);
    expect_within_limit(rest.size(), path);
    rest.write(file);
    file.sync();
    AtomicFile data(data_path);
    external.contents.write(data);
    data.commit();
  }
  file.commit();
}

Buffer write_bytes(RuntimeRef runtime, ModelDraft draft) {
  expect_within_limit(draft.model().ByteSizeLong(), "the model");
  const Contents whole = ModelMessage(draft).contents(nullptr);
  if (whole.size() >= max_message_bytes) {
    fail(TN_UNSUPPORTED, "the model takes ", byte_text(whole.size()),
         ", and one ONNX file holds less than 2 GiB; save it to a path");
  }
  Buffer buffer = Buffer::allocate(runtime.host(), whole.size());
  MemoryFile file{host_pointer(buffer.address())};
  whole.write(file);
  return buffer;
}

}  // namespace tenon::onnx
