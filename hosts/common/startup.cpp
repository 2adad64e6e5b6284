#include "startup.hpp"

#include <tenon/surgery.hpp>

namespace tenon {
namespace {

void set_option(RuntimeRef runtime, const Arguments& arguments, const Argument& argument,
                const std::vector<const FlagGroup*>& groups) {
  if (argument.flag == "set") {
    const size_t equals = argument.value.find('=');
    if (equals == std::string::npos) {
      throw UsageError("--set takes NAME=VALUE, not ", quote(argument.value));
    }
    runtime.set_option(argument.value.substr(0, equals), argument.value.substr(equals + 1),
                       argument.origin);
  } else if (argument.flag == "backend") {
    runtime.set_option("backend", join(arguments.all("backend"), ";"), argument.origin);
  }
  for (const FlagGroup* group : groups) {
    for (const Flag& flag : group->flags) {
      if (flag.name != argument.flag || !flag.option) continue;
      in_context("--" + argument.flag, [&] {
        runtime.set_option(flag.option, flag.value ? argument.value : "1", argument.origin);
      });
    }
  }
}

void check_specs(RuntimeRef runtime, const Arguments& arguments) {
  const auto check_spec = [&](const char* interface_id, const std::string& spec) {
    check(tn_check_spec(runtime.get(), interface_id, spec.c_str()));
  };
  for (const auto& [name, interface_id] : {std::pair{"backend", TN_BACKEND_INTERFACE},
                                           {"allocator", TN_ALLOCATOR_INTERFACE},
                                           {"executor", TN_EXECUTOR_INTERFACE},
                                           {"collector", TN_COLLECTOR_INTERFACE}}) {
    if (runtime.option(name).origin == TN_ORIGIN_DEFAULT) continue;
    const std::string specs = runtime.option_text(name);
    for (size_t start = 0, end = 0; start < specs.size(); start = end + 1) {
      end = std::min(specs.find(';', start), specs.size());
      check_spec(interface_id, specs.substr(start, end - start));
    }
  }
  if (arguments.has("importer")) check_spec(TN_IMPORTER_INTERFACE, arguments.text("importer"));
}

}  // namespace

Runtime runtime_for(const Arguments& arguments, const std::vector<const FlagGroup*>& groups) {
  Runtime runtime({.files = arguments.all("plugin"), .dirs = arguments.all("plugin-dir")});
  for (const Argument& argument : arguments.flags) set_option(runtime, arguments, argument, groups);
  check_specs(runtime, arguments);
  return runtime;
}

std::string spec_name(const std::string& spec) { return spec.substr(0, spec.find(':')); }

Graph with_open_batch(const Graph& model) {
  try {
    Graph opened = open_batch(model);
    if (opened.get() != model.get()) {
      model.runtime().log(TN_LOG_INFO, model.source(), " was exported for batches of ",
                          model.value(model.inputs()[0]).shape()[0], ", and now takes any");
    }
    return opened;
  } catch (const Error& error) {
    // The reason is given if a batch of another size turns up.
    if (error.code() != TN_INVALID && error.code() != TN_UNSUPPORTED) throw;
    return model;
  }
}

}  // namespace tenon
