// Decides what becomes of each call: it is refused, answered at once, or queued for a worker.
#pragma once

#include "call.hpp"
#include "worker_pool.hpp"

namespace tenon::serving {

class Service {
 public:
  Service(RuntimeRef log, const Arguments& arguments, const Limits& limits,
          std::string authorization);

  /// Registers a model of the operator's, and waits for it.
  void add_model(const std::string& name, std::string_view file);

  /// Never waits. What it throws ends the call.
  void begin(const CallPtr& call);
  void notice_cancellation() { pool_.drop_cancelled(); }
  /// From now on, calls other than those about health are refused.
  void close() { is_closed_ = true; }

 private:
  using Answer = std::string (Service::*)(const std::string& request);

  void check_token(const Call& call) const;
  void take_place_in_queue(Call& call);
  void check_may_change() const;

  void answer_with(Answer answer, const CallPtr& call);
  std::string forget(const std::string& request);
  std::string survey(const std::string& request);
  std::string server_metadata(const std::string& request);
  std::string model_ready(const std::string& request);
  std::string model_metadata(const std::string& request);

  void queue(Task task, const CallPtr& call);
  void receive_graph(const CallPtr& call);
  void receive_rest(const CallPtr& call, const std::shared_ptr<StoredGraph>& graph, uint64_t size,
                    const std::string& part);
  /// Has a worker load it, and publishes it if that can.
  Job loading(const std::shared_ptr<StoredGraph>& graph, std::function<void(Reply)> finish);
  GraphPtr model_named_in(const std::string& request);

  const Limits& limits_;
  const std::string authorization_;
  std::atomic<bool> is_closed_ = false;
  Quota places_;
  Quota places_for_questions_;
  GraphStore store_;
  WorkerPool pool_;
};

}  // namespace tenon::serving
