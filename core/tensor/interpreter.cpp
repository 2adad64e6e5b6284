#include "tensor/interpreter.hpp"

#include "arguments.hpp"
#include "runtime.hpp"

using namespace tenon;
using namespace tenon::core;

Interpreter::Interpreter(tn_runtime* owner, const std::string& spec)
    : runtime(owner),
      table(RuntimeRef(owner).create<tn_interpreter>(TN_INTERPRETER_INTERFACE, spec)) {
  if (!table->apply || !table->assign || !table->isolate || !table->read || !table->wait ||
      !table->drop || !table->collect || !table->release || !table->finish || !table->reclaim ||
      !table->figures)
    fail(TN_INTERNAL, "the interpreter ", quote(spec), " lacks a callback");
}

std::shared_ptr<Interpreter> InterpreterSlot::running() {
  const std::lock_guard lock(mutex_);
  return kept_ ? kept_ : running_.lock();
}

std::shared_ptr<Interpreter> InterpreterSlot::get() {
  if (auto found = running()) return found;
  const std::string spec = runtime_->options.get("interpreter").text;
  if (spec == "none") return nullptr;

  const std::lock_guard starting(starting_);
  if (auto found = running()) return found;
  auto started = std::make_shared<Interpreter>(runtime_, spec);
  const std::lock_guard lock(mutex_);
  running_ = started;
  if (owners_) kept_ = started;
  return started;
}

void InterpreterSlot::finish() {
  if (const auto found = running()) check(found->table->finish(found->table->state, 0));
}

bool InterpreterSlot::reclaim(tn_device* device, uint64_t bytes) {
  const auto found = running();
  return found && found->table->reclaim(found->table->state, device, bytes);
}

bool InterpreterSlot::add_owner() {
  const std::lock_guard lock(mutex_);
  if (owners_++ == 0) kept_ = running_.lock();
  return owners_ == 1;
}

bool InterpreterSlot::remove_owner() {
  std::shared_ptr<Interpreter> leaving;  // destroyed once the lock is free
  const std::lock_guard lock(mutex_);
  if (--owners_ == 0) leaving = std::move(kept_);
  return owners_ == 0;
}

tn_error* tn_eager_wait(tn_runtime* runtime) {
  return guard([&] {
    if (const auto found = given(runtime, "the runtime")->interpreter.running())
      check(found->table->finish(found->table->state, 1));
  });
}

tn_error* tn_eager_figures(tn_runtime* runtime, tn_dict** figures) {
  return guard([&] {
    *given(figures, "the result") = nullptr;
    if (const auto found = given(runtime, "the runtime")->interpreter.get())
      check(found->table->figures(found->table->state, figures));
  });
}
