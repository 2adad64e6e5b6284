// What a runtime holds.
#pragma once

#include "counted.hpp"
#include "log.hpp"
#include "memory/device.hpp"
#include "options/registry.hpp"
#include "plugin/backends.hpp"
#include "plugin/registry.hpp"
#include "tensor/interpreter.hpp"

struct tn_runtime : tenon::core::Counted<tn_runtime> {
  tn_runtime();

  /// Never used twice, unlike the address.
  const uint64_t id;
  tenon::core::Log log;
  tenon::core::OptionRegistry options;
  tenon::core::PluginRegistry plugins;
  tn_device host;
  tenon::core::BackendSet backends;
  tenon::core::InterpreterSlot interpreter;
};
