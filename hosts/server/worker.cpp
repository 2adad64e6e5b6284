#include "worker.hpp"

#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <optional>
#include <tenon/model.hpp>

#include "common/startup.hpp"
#include "confinement.hpp"
#include "inference.hpp"
#include "link.hpp"
#include "refusal.hpp"
#include "servable.hpp"
#include "settings.hpp"

namespace tenon::serving {
namespace {

std::atomic<int> stopped_serial;

void listen_for_stops() {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int, siginfo_t* info, void*) { stopped_serial = info->si_int; };
  sigaction(stop_signal, &action, nullptr);
}

class Worker {
 public:
  explicit Worker(const Arguments& arguments)
      : runtime_(runtime_for(arguments, {&runtime_flags, &general_flags})),
        message_bytes_(arguments.count("max-message-size", 0)),
        confinement_(runtime_, message_bytes_) {}

  void follow(const Link& link) {
    const Order order = link.receive_order();
    if (order.task == Task::load) confinement_.allow(order.body_size);
    const bool went_well = carry_out(order, link);
    // A request that failed may have swollen the heap up to its limit.
    if (!went_well) malloc_trim(0);
    if (order.task == Task::load) confinement_.allow(0);
  }

 private:
  bool carry_out(const Order& order, const Link& link) {
    const std::string label = link.receive_bytes(order.label_size);
    const std::string body = link.receive_bytes(order.body_size);
    if (order.task == Task::drop) {
      sessions_.erase(order.graph);
      tn_device_purge(runtime_.host());
      return true;
    }
    const Reply reply = answer(order, label, body);
    // The server would never order it dropped.
    if (order.task == Task::load && !reply.ok()) sessions_.erase(order.graph);
    link.send(reply);
    return reply.ok();
  }

  Reply answer(const Order& order, const std::string& label, const std::string& body) {
    Reply reply = attempt(order, label, body);
    if (reply.body.size() <= message_bytes_) return reply;
    if (!reply.ok()) return {reply.status, reply.body.substr(0, message_bytes_)};
    return {Status::resource_exhausted, cat("the response takes more than ",
                                            byte_text(message_bytes_), " (--max-message-size)")};
  }

  /// The graphs share one budget, and the server sends again any that had to make room.
  Reply attempt(const Order& order, const std::string& label, const std::string& body) {
    Reply failure;
    try {
      if (order.task == Task::load) return {Status::ok, load(order.graph, label, body)};
      const auto found = sessions_.find(order.graph);
      if (found == sessions_.end()) return {Status::not_found};
      const Run run{found->second, order.version, message_bytes_,
                    [&] { return stopped_serial == order.serial; }};
      const auto perform = order.task == Task::execute ? execute
                           : order.task == Task::plan  ? plan
                                                       : infer;
      return {Status::ok, perform(run, body)};
    } catch (const OutputsTooLarge&) {
      return current_failure();
    } catch (...) {
      failure = current_failure();
    }
    const auto is_other = [&](const auto& entry) { return entry.first != order.graph; };
    const bool has_made_room =
        failure.status == Status::resource_exhausted && std::erase_if(sessions_, is_other) > 0;
    return has_made_room ? attempt(order, label, body) : failure;
  }

  std::string load(uint64_t id, const std::string& label, const std::string& file) {
    const Graph model = in_context(
        label, [&] { return load_model_bytes(runtime_, std::as_bytes(std::span(file))); });
    model.metadata().set("source", label);
    check_servable(model);
    sessions_.insert_or_assign(id, Session(model));
    return signature_of(model);
  }

  Runtime runtime_;
  uint64_t message_bytes_;
  Confinement confinement_;
  std::map<uint64_t, Session> sessions_;
};

}  // namespace

void work(const Arguments& arguments) {
  prctl(PR_SET_NAME, "tenon-worker");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  listen_for_stops();
  const Link link(STDIN_FILENO, [] {});
  try {
    std::optional<Worker> worker;
    try {
      worker.emplace(arguments);
    } catch (...) {
      return link.send(current_failure());
    }
    link.send(Reply());
    while (true) worker->follow(link);
  } catch (const Link::Broken&) {
    // The server has ended.
  }
}

}  // namespace tenon::serving
