#include "farewells.hpp"

namespace tenon::mpi {
namespace {

constexpr int tag = 1;

}  // namespace

Farewells::~Farewells() {
  if (sends_.empty()) return;
  const std::lock_guard lock(Library::get().mutex);
  Library::get().keep(own_);
}

void Farewells::say(uint64_t finished, const std::optional<Error>& cause) {
  own_ = std::make_shared<Message>();
  own_->finished = finished;
  if (cause) {
    // One that came from another rank is passed on as it is.
    const bool is_news = !cause_ || !std::string_view(cause->what()).ends_with(cause_->what());
    const std::string text = is_news ? cat("rank ", rank_, ": ", cause->what()) : cause_->what();
    own_->code = cause->code();
    text.copy(own_->text, sizeof own_->text - 1);
  }
  for (int other = 0; other < size_; ++other) {
    if (other == rank_) continue;
    check_mpi(MPI_Isend(own_.get(), sizeof(Message), MPI_BYTE, other, tag, world_,
                        &sends_.emplace_back(MPI_REQUEST_NULL)),
              "reach another rank");
  }
}

void Farewells::listen() {
  while (true) {
    int has_come = 0;
    MPI_Status status;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, tag, world_, &has_come, &status), "listen to the ranks");
    if (!has_come) return;
    Message message{};
    check_mpi(MPI_Recv(&message, sizeof message, MPI_BYTE, status.MPI_SOURCE, tag, world_,
                       MPI_STATUS_IGNORE),
              "listen to the ranks");
    message.text[sizeof message.text - 1] = '\0';
    ++heard_count_;
    has_heard_first_rank_ |= status.MPI_SOURCE == 0;
    if (message.code != 0 && !cause_) cause_.emplace(message.code, message.text);
    if (message.finished < earliest_finished_) {
      earliest_finished_ = message.finished;
      earliest_rank_ = status.MPI_SOURCE;
    }
  }
}

std::optional<Error> Farewells::obstacle_to(uint64_t collective) const {
  if (collective < earliest_finished_) return std::nullopt;
  return cause_.value_or(Error(TN_IO, cat("rank ", earliest_rank_, " has left the job early")));
}

bool Farewells::are_over() {
  listen();
  int are_sent = 0;
  check_mpi(
      MPI_Testall(static_cast<int>(sends_.size()), sends_.data(), &are_sent, MPI_STATUSES_IGNORE),
      "reach another rank");
  if (are_sent) sends_.clear();
  return are_sent && heard_count_ == size_ - 1;
}

}  // namespace tenon::mpi
