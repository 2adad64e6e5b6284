#include "collectives.hpp"

#include <cstring>

namespace tenon::mpi {
namespace {

constexpr size_t piece_bytes = 1 << 20;

}  // namespace

struct Collectives::Staging {
  alignas(TN_ALIGNMENT) std::byte own[piece_bytes];
  alignas(TN_ALIGNMENT) std::byte result[piece_bytes];
};

Collectives::Collectives(MPI_Comm world) : world_(world), staging_(std::make_shared<Staging>()) {}

Collectives::~Collectives() {
  if (is_idle()) return;
  const std::lock_guard lock(Library::get().mutex);
  Library::get().keep(staging_);
}

void Collectives::add(Kind kind, const tn_collective& collective) {
  const Buffer buffer(collective.buffer);
  const DType dtype{collective.dtype};
  require(buffer && tn_device_is_host(buffer.device()), "the communicator mpi takes host memory");
  require(kind != Kind::sum || dtype == DType::float32 || dtype == DType::float64,
          "the communicator mpi sums float32 and float64, not ", dtype);
  const auto width = static_cast<uint64_t>(size_of(dtype));
  require(width > 0 && collective.offset <= buffer.size() &&
              collective.count <= (buffer.size() - collective.offset) / width,
          collective.count, " elements of ", dtype, " at byte ", collective.offset,
          " do not fit a buffer of ", buffer.size(), " bytes");
  if (collective.count == 0) return;
  queue_.push_back(
      {kind,
       dtype,
       static_cast<int>(collective.root),
       {host_pointer(buffer.address()) + collective.offset, collective.count * width}});
}

void Collectives::start_piece(const Pending& pending, size_t bytes) {
  if (pending.kind == Kind::broadcast) {
    std::memcpy(staging_->result, pending.rest.data(), bytes);
    check_mpi(MPI_Ibcast(staging_->result, static_cast<int>(bytes), MPI_BYTE, pending.root, world_,
                         &request_),
              "broadcast");
    return;
  }
  std::memcpy(staging_->own, pending.rest.data(), bytes);
  check_mpi(MPI_Iallreduce(staging_->own, staging_->result,
                           static_cast<int>(bytes / size_of(pending.dtype)),
                           pending.dtype == DType::float32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM,
                           world_, &request_),
            "sum");
}

bool Collectives::advance() {
  Pending& pending = queue_.front();
  const size_t bytes = std::min(piece_bytes, pending.rest.size());
  if (is_idle()) start_piece(pending, bytes);
  int is_done = 0;
  check_mpi(MPI_Test(&request_, &is_done, MPI_STATUS_IGNORE), "reach another rank");
  if (!is_done) return false;

  std::memcpy(pending.rest.data(), staging_->result, bytes);
  pending.rest = pending.rest.subspan(bytes);
  if (pending.rest.empty()) {
    queue_.pop_front();
    ++finished_count_;
  }
  return true;
}

}  // namespace tenon::mpi
