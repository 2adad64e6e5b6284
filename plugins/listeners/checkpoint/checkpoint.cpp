// The listener `checkpoint`: keeps a trainer's state in files, and goes on from the newest.
#include <chrono>
#include <optional>
#include <tenon/plugin/listener.hpp>

#include "folder.hpp"
#include "state_file.hpp"

namespace tenon::checkpoint {
namespace {

using Clock = std::chrono::steady_clock;

tn_error* load_tensor(void* file, const char* key, tn_tensor** value) {
  return guard([&] { *value = static_cast<StateFile*>(file)->load(key).hand_over(); });
}

class Checkpoint final : public Listener {
 public:
  Checkpoint(RuntimeRef runtime, const Dict& options)
      : Listener(TN_ON_TRAINING_START | TN_ON_ITERATION | TN_ON_EPOCH_END | TN_ON_BETWEEN_STEPS),
        runtime_(runtime),
        path_(options.at<std::string>("dir", "")),
        every_(options.at<int64_t>("every")),
        seconds_(options.at<double>("seconds")),
        keep_(options.at<int64_t>("keep")),
        resumes_(options.at<bool>("resume")) {
    require(!path_.empty(), "the listener checkpoint needs a folder, as in checkpoint:dir=run1");
  }

  void on_event(const tn_training_event& event) override {
    if (event.type == TN_ON_TRAINING_START) {
      if (!folder_) start(event.trainer);
    } else if (event.type != TN_ON_BETWEEN_STEPS) {
      has_news_ = true;
    } else if (has_news_ && is_due(event)) {
      save(event);
    }
  }

 private:
  void start(tn_trainer* trainer) {
    auto folder = std::make_unique<Folder>(path_);
    require(resumes_ || folder->list().empty(), path_,
            " holds the checkpoints of an earlier run; go on from them with --resume, or choose an "
            "empty folder");
    if (resumes_) resume(*folder, trainer);
    folder_ = std::move(folder);
    last_saved_ = Clock::now();
  }

  void resume(const Folder& folder, tn_trainer* trainer) const {
    for (const int64_t updates : folder.list()) {
      const std::string path = folder.file(updates);
      std::optional<StateFile> file;
      try {
        file.emplace(runtime_, path);
      } catch (const Error& error) {
        if (error.code() != TN_INVALID) throw;
        runtime_.log(TN_LOG_WARNING, path, " is damaged: ", error.what(), ". It is now ",
                     folder.set_aside(updates));
        continue;
      }
      in_context("cannot resume from " + path, [&] {
        check(tn_trainer_restore(trainer, file->state().get(), load_tensor, &*file));
      });
      return runtime_.log(TN_LOG_INFO, "resuming from ", path, ", after ", updates, " steps");
    }
    runtime_.log(TN_LOG_INFO, path_, " holds no checkpoint, so training starts from the beginning");
  }

  bool is_due(const tn_training_event& event) const {
    return event.is_last || (every_ > 0 && event.iteration % every_ == 0) ||
           (seconds_ > 0 &&
            std::chrono::duration<double>(Clock::now() - last_saved_).count() >= seconds_);
  }

  void save(const tn_training_event& event) {
    Dict state;
    check(tn_trainer_state(event.trainer, state.out()));
    const std::string path = folder_->file(state.at<int64_t>("updates"));
    write_state(path, state);
    folder_->keep_newest(keep_);
    runtime_.log(event.is_last ? TN_LOG_INFO : TN_LOG_DEBUG, "saved ", path);
    has_news_ = false;
    last_saved_ = Clock::now();
  }

  RuntimeRef runtime_;
  std::string path_;
  int64_t every_;
  double seconds_;
  int64_t keep_;
  bool resumes_;
  std::unique_ptr<Folder> folder_;
  bool has_news_ = false;  ///< since the last checkpoint
  Clock::time_point last_saved_;
};

}  // namespace
}  // namespace tenon::checkpoint

TENON_PLUGIN("checkpoint", "0.1.0", registrar) {
  registrar.add<tenon::checkpoint::Checkpoint>(
      "checkpoint", "Saves all that a run can be resumed from: now and then, and when it ends",
      {{"dir", TN_OPTION_STRING, nullptr, "The folder, which is made if need be"},
       {"every", TN_OPTION_INT, "0", "Saves after every Nth step; 0 for never",
        TN_OPTION_NOT_NEGATIVE},
       {"seconds", TN_OPTION_FLOAT, "600", "Saves when the last one is this old; 0 for never",
        TN_OPTION_NOT_NEGATIVE},
       {"keep", TN_OPTION_INT, "3", "Older ones than the newest N are removed", TN_OPTION_POSITIVE},
       {"resume", TN_OPTION_BOOL, "0", "Goes on from the newest whole one, if there is any"}});
}
