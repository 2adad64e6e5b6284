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
    const auto* next = static_cast<const std::byte*>(data);
    add(bytes);
    for (uint64_t word = 0; bytes >= sizeof word; bytes -= sizeof word, next += sizeof word) {
      std::memcpy(&word, next, sizeof word);
      add(word);
    }
    for (; bytes > 0; --bytes) add(std::to_integer<uint64_t>(*next++));
  }

  void add(const Tensor& tensor) {
    const Tensor host = tensor.to_host();
    add(host.size() ? host.data() : nullptr, host.bytes());
  }

  int64_t value() const { return static_cast<int64_t>(state_ ^ state_ >> 32); }

 private:
  uint64_t state_ = 1;
};

template <class Visit>
void in_batches(std::span<const int64_t> rows, size_t batch_size, Visit visit) {
  for (size_t first = 0; first < rows.size(); first += batch_size)
    visit(rows.subspan(first, std::min(batch_size, rows.size() - first)));
}

}  // namespace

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

int64_t fingerprint_of_data(BatchReader& data, int64_t batch_size) {
  Fingerprint print;
  print.add(data.row_count());
  int64_t batch_bytes = 1;
  for (const Tensor& column : flatten(data.blank(batch_size))) batch_bytes += column.bytes();
  const int64_t count = std::min(
      data.row_count(), std::max<int64_t>(most_sampled_bytes / batch_bytes, 1) * batch_size);
  std::vector<int64_t> sample(count);
  for (int64_t index = 0; index < count; ++index)
    sample[index] = data.rows()[index * data.row_count() / count];

  data.expect_evaluation(sample);
  in_batches(sample, batch_size, [&](std::span<const int64_t> rows) {
    for (const Tensor& column : flatten(data.read(rows))) print.add(column);
  });
  if (data.label_column() && count < data.row_count()) {
    data.expect_evaluation({});
    in_batches(data.rows(), batch_size,
               [&](std::span<const int64_t> rows) { print.add(data.read_labels(rows)); });
  }
  return print.value();
}

}  // namespace tenon::core
