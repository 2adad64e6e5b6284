// What a runtime holds.
#pragma once

#include "autograd/collectors.hpp"
#include "autograd/gradient_store.hpp"
#include "counted.hpp"
#include "log.hpp"
#include "memory/collections.hpp"
#include "memory/device.hpp"
#include "memory/manager.hpp"
#include "options/registry.hpp"
#include "plugin/backends.hpp"
#include "plugin/registry.hpp"
#include "tensor/interpreter.hpp"

struct tn_runtime : tenon::core::Counted<tn_runtime> {
  tn_runtime();

  /// Never used twice, unlike the address.
  const uint64_t id;
  /// Tells a thread that what it remembers of the runtime can go.
  const std::shared_ptr<const void> life = std::make_shared<char>();
  std::atomic<uint64_t> threads_seen = 0;
  tenon::core::Log log;
  tenon::core::OptionRegistry options;
  tenon::core::PluginRegistry plugins;
  tenon::core::MemoryManager memory;
  tn_device host;
  tenon::core::BackendSet backends;
  tenon::core::CollectorSet collectors{this};
  tenon::core::GradientStore gradients;
  tenon::core::InterpreterSlot interpreter;
  tenon::core::Collections collections{this};  ///< last, so that its thread stops first
};
