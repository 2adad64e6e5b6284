#include "training/identity.hpp"

#include <bit>
#include <cstring>

#include "training/objective.hpp"

namespace tenon::core {
namespace {

constexpr int64_t most_sampled_bytes = 32 << 20;

/// Guards against a mix-up, not against an adversary.
class Fingerprint {
 public:
  void add(uint64_t word) { state_ = (std::rotl(state_, 29) ^ word) * 0x9e3779b97f4a7c15U; }

  void add(const void* data, size_t bytes) {
    add(bytes);
    go_on(data, bytes);
    end_bytes();
  }

  void add(const Tensor& tensor) {
    add(tensor.bytes());
    go_on(tensor);
    end_bytes();
  }

  // For bytes that come in pieces, after their number.
  void go_on(const Tensor& tensor) {
    const Tensor host = tensor.to_host();
    go_on(host.size() ? host.data() : nullptr, host.bytes());
  }
  void end_bytes() {
    for (const char byte : std::exchange(spare_, {})) add(static_cast<unsigned char>(byte));
  }

  int64_t value() const { return static_cast<int64_t>(state_ ^ state_ >> 32); }

 private:
  void go_on(const void* data, size_t bytes) {
    std::string_view rest(static_cast<const char*>(data), bytes);
    if (!spare_.empty()) {
      const size_t taken = std::min(sizeof(uint64_t) - spare_.size(), rest.size());
      spare_ = std::string(add_words(spare_.append(rest.substr(0, taken))));
      rest.remove_prefix(taken);
    }
    spare_ += add_words(rest);
  }

  /// Returns what is left over.
  std::string_view add_words(std::string_view bytes) {
    for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      add(word);
    }
    return bytes;
  }

  uint64_t state_ = 1;
  std::string spare_;  ///< less than a word
};

template <class Visit>
void in_batches(std::span<const int64_t> rows, size_t batch_size, Visit visit) {
  for (size_t first = 0; first < rows.size(); first += batch_size)
    visit(rows.subspan(first, std::min(batch_size, rows.size() - first)));
}

/// Adds the tensor that `read` would give for all these rows, from its parts.
template <class Read>
void add_in_parts(Fingerprint& print, std::span<const int64_t> rows, size_t part_size, Read read) {
  in_batches(rows, part_size, [&](std::span<const int64_t> part) {
    const Tensor tensor = read(part);
    if (part.data() == rows.data()) print.add(tensor.bytes() * rows.size() / part.size());
    print.go_on(tensor);
  });
  print.end_bytes();
}

}  // namespace

int64_t fingerprint_of_text(std::string_view text) {
  Fingerprint print;
  print.add(text.data(), text.size());
  return print.value();
}

int64_t fingerprint_of_tensor(const Tensor& tensor) {
  Fingerprint print;
  print.add(tensor);
  return print.value();
}

int64_t fingerprint_of_nodes(const Graph& model) {
  Fingerprint print;
  for (NodeId id = 0; id < model.node_count(); ++id)
    print.add(model.node(id).op().data(), model.node(id).op().size());
  return print.value();
}

int64_t fingerprint_of_weights(const Graph& model) {
  uint64_t sum = 0;
  for (ValueId id = 0; id < model.value_count(); ++id) {
    if (model.value(id)->kind == TN_VALUE_VARIABLE)
      sum += static_cast<uint64_t>(fingerprint_of_tensor(model.value(id).tensor()));
  }
  return static_cast<int64_t>(sum);
}

int64_t fingerprint_of_data(BatchReader& data, int64_t batch_size, int64_t rows_at_a_time) {
  Fingerprint print;
  print.add(data.row_count());
  int64_t batch_bytes = 1;
  const size_t input_count = data.blank(rows_at_a_time).inputs.size();
  for (const Tensor& column : flatten(data.blank(rows_at_a_time)))
    batch_bytes += column.bytes() * batch_size / rows_at_a_time;
  const int64_t count = std::min(
      data.row_count(), std::max<int64_t>(most_sampled_bytes / batch_bytes, 1) * batch_size);
  std::vector<int64_t> sample(count);
  for (int64_t index = 0; index < count; ++index)
    sample[index] = data.rows()[index * data.row_count() / count];

  const auto add_labels = [&](std::span<const int64_t> rows) {
    add_in_parts(print, rows, rows_at_a_time, [&](auto part) { return data.read_labels(part); });
  };
  data.expect_evaluation(sample);
  in_batches(sample, batch_size, [&](std::span<const int64_t> rows) {
    if (std::ssize(rows) <= rows_at_a_time) {
      for (const Tensor& column : flatten(data.read(rows))) print.add(column);
      return;
    }
    for (size_t input = 0; input < input_count; ++input) {
      add_in_parts(print, rows, rows_at_a_time,
                   [&](auto part) { return data.read(part).inputs[input]; });
    }
    if (data.label_column()) add_labels(rows);
  });
  if (data.label_column() && count < data.row_count()) {
    data.expect_evaluation({});
    in_batches(data.rows(), batch_size, add_labels);
  }
  return print.value();
}

}  // namespace tenon::core
