// The communicator "threads", in place of mpi: it joins two runtimes of one process.
#include "core/ranks/thread_communicator.hpp"

namespace tenon::test {
namespace {

Meeting& meeting_called(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, Meeting> meetings;
  const std::lock_guard lock(mutex);
  return meetings.try_emplace(name, 2).first->second;
}

class Threads final : public Communicator {
 public:
  Threads(RuntimeRef runtime, const Dict& options)
      : meeting_(meeting_called(options.at<std::string>("meeting"))),
        inner_(meeting_, options.at<uint32_t>("rank"), runtime, runtime.host()) {}

  uint32_t rank() const override { return inner_.rank(); }
  uint32_t size() const override { return inner_.size(); }
  void all_reduce(const tn_collective& collective) override { inner_.all_reduce(collective); }
  void broadcast(const tn_collective& collective) override { inner_.broadcast(collective); }
  void abort(const Error& cause, bool is_alone) override { inner_.abort(cause, is_alone); }

  /// Like mpi, it tells of another's abort while nothing is pending too.
  bool wait(double milliseconds) override {
    const bool is_done = inner_.wait(milliseconds);
    const std::lock_guard lock(meeting_.mutex);
    if (meeting_.cause) throw Error(*meeting_.cause);
    return is_done;
  }

 private:
  Meeting& meeting_;
  ThreadCommunicator inner_;
};

}  // namespace
}  // namespace tenon::test

TENON_PLUGIN("threads", "1.0", registrar) {
  registrar.add<tenon::test::Threads>("threads", "Joins two threads",
                                      {{"meeting", TN_OPTION_STRING, "", "Both give the same name"},
                                       {"rank", TN_OPTION_INT, "0", "0 or 1"}});
}
