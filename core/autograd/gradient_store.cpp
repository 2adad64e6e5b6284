#include "autograd/gradient_store.hpp"

namespace tenon::core {

AutogradState::~AutogradState() {
  if (store) store->drop(*this);
  if (release_history) release_history(history);
}

Tensor GradientStore::get(const AutogradState& owner) {
  const std::lock_guard lock(mutex_);
  const auto found = stored_.find(&owner);
  return found == stored_.end() ? Tensor() : found->second.gradient;
}

Tensor GradientStore::take(const AutogradState& owner) {
  auto entry = stored_.extract(&owner);
  if (!entry) return {};
  const auto owners = by_thread_.find(entry.mapped().thread);
  owners->second.erase(&owner);
  if (owners->second.empty()) by_thread_.erase(owners);
  return std::move(entry.mapped().gradient);
}

bool GradientStore::replace(AutogradState& owner, const Tensor& expected, Tensor next,
                            uint64_t thread) {
  Tensor previous;
  const std::lock_guard lock(mutex_);
  const auto found = stored_.find(&owner);
  if ((found == stored_.end() ? nullptr : found->second.gradient.get()) != expected.get())
    return false;
  previous = take(owner);
  if (next) {
    owner.store = this;
    by_thread_[thread].insert(&owner);
    stored_.emplace(&owner, Stored{std::move(next), thread});
  }
  return true;
}

void GradientStore::drop(const AutogradState& owner) {
  Tensor previous;
  const std::lock_guard lock(mutex_);
  previous = take(owner);
}

void GradientStore::drop_all(uint64_t thread) {
  Tensors previous;
  const std::lock_guard lock(mutex_);
  for (auto owners = by_thread_.find(thread); owners != by_thread_.end();
       owners = by_thread_.find(thread))
    previous.push_back(take(**owners->second.begin()));
}

}  // namespace tenon::core
