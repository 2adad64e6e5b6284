#include "rank.hpp"

#include <cstdlib>

#include "common/exit_status.hpp"

namespace tenon::launcher {
namespace {

void warn_if_one_of_several(RuntimeRef runtime) {
  if (std::string_view(or_empty(std::getenv("OMPI_COMM_WORLD_RANK"))) != "1") return;
  runtime.log(TN_LOG_WARNING,
              "mpirun has started several processes, and without --communicator mpi each does all "
              "the work by itself");
}

}  // namespace

Rank::Rank(const Arguments& arguments, RuntimeRef runtime) {
  if (arguments.has("ranks")) {
    const int64_t size = arguments.count("ranks", 1);
    if (size > INT32_MAX) throw UsageError("--ranks takes at most ", INT32_MAX);
    communicator_.out()->size = static_cast<uint32_t>(size);
  } else if (arguments.has("communicator")) {
    communicator_ =
        runtime.create<tn_communicator>(TN_COMMUNICATOR_INTERFACE, arguments.text("communicator"));
  } else {
    warn_if_one_of_several(runtime);
  }
  if (is_first()) return;
  runtime.set_option("log_level", "error");
  runtime.set_option("profile", "");
}

Trainer Rank::trainer_for(const Graph& model, const Dict& settings) const {
  Trainer trainer(model, settings);
  if (communicator_->size > 0) trainer.set_communicator(*communicator_.get());
  return trainer;
}

void Rank::perform(const std::function<void()>& body) const {
  if (!communicator_->abort) return body();
  try {
    body();
  } catch (const UsageError&) {
    throw;
  } catch (...) {
    tn_error* error = current_error();
    const Error cause(tn_error_code(error), tn_error_message(error));
    communicator_->abort(communicator_->state, error, 0);
    tn_error_release(error);
    if (is_first()) throw JobError(cause, communicator_->size);
    throw ReportedElsewhere{cause.code()};
  }
}

}  // namespace tenon::launcher
