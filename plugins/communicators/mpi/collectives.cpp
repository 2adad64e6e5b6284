#include "collectives.hpp"

#include <algorithm>
#include <cstring>

namespace tenon::mpi {
namespace {

constexpr size_t piece_bytes = 1 << 20;

template <class T>
void add_up(const std::byte* terms, size_t term_count, std::span<std::byte> total) {
  const size_t count = total.size() / sizeof(T);
  const auto* first = reinterpret_cast<const T*>(terms);
  auto* sum = reinterpret_cast<T*>(total.data());
  for (size_t term = 1; term < term_count; ++term) {
    const T* so_far = term == 1 ? first : sum;
    std::transform(so_far, so_far + count, first + term * count, sum, std::plus());
  }
}

}  // namespace

struct Collectives::Staging {
  alignas(TN_ALIGNMENT) std::byte piece[piece_bytes];
  alignas(TN_ALIGNMENT) std::byte terms[piece_bytes];  ///< of this rank's share, by rank
};

Collectives::Collectives(MPI_Comm world, int rank, int size)
    : world_(world), rank_(rank), size_(size), staging_(std::make_shared<Staging>()) {}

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

size_t Collectives::share_of(size_t bytes) const {
  const size_t round = size_ * sizeof(double);
  return (bytes + round - 1) / round * sizeof(double);
}

void Collectives::start_piece(const Pending& pending, size_t bytes) {
  std::memcpy(staging_->piece, pending.rest.data(), bytes);
  is_scattering_ = pending.kind == Kind::sum;
  if (!is_scattering_) {
    return check_mpi(MPI_Ibcast(staging_->piece, static_cast<int>(bytes), MPI_BYTE, pending.root,
                                world_, &request_),
                     "broadcast");
  }
  const size_t share = share_of(bytes);
  std::memset(staging_->piece + bytes, 0, share * size_ - bytes);
  check_mpi(MPI_Ialltoall(staging_->piece, static_cast<int>(share), MPI_BYTE, staging_->terms,
                          static_cast<int>(share), MPI_BYTE, world_, &request_),
            "sum");
}

void Collectives::sum_own_share(DType dtype, size_t share) {
  const auto add = dtype == DType::float32 ? add_up<float> : add_up<double>;
  add(staging_->terms, size_, {staging_->piece + rank_ * share, share});
  check_mpi(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, staging_->piece,
                           static_cast<int>(share), MPI_BYTE, world_, &request_),
            "sum");
}

bool Collectives::advance() {
  Pending& pending = queue_.front();
  const size_t bytes =
      std::min(piece_bytes - piece_bytes % (size_ * sizeof(double)), pending.rest.size());
  if (is_idle()) start_piece(pending, bytes);
  int is_done = 0;
  check_mpi(MPI_Test(&request_, &is_done, MPI_STATUS_IGNORE), "reach another rank");
  if (!is_done) return false;
  if (std::exchange(is_scattering_, false)) {
    sum_own_share(pending.dtype, share_of(bytes));
    return true;
  }

  std::memcpy(pending.rest.data(), staging_->piece, bytes);
  pending.rest = pending.rest.subspan(bytes);
  if (pending.rest.empty()) {
    queue_.pop_front();
    ++finished_count_;
  }
  return true;
}

}  // namespace tenon::mpi
