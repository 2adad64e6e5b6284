// The runtime: plugins, options, logging and memory.
#pragma once

#include <tenon/handle.hpp>

namespace tenon {

/// A runtime that someone else keeps alive. This is what plugins hold.
class RuntimeRef {
 public:
  explicit RuntimeRef(tn_runtime* runtime) noexcept : runtime_(runtime) {}
  tn_runtime* get() const noexcept { return runtime_; }

  void set_option(const std::string& name, const std::string& value,
                  tn_origin origin = TN_ORIGIN_CALL) const {
    check(tn_option_set(runtime_, name.c_str(), value.c_str(), origin));
  }
  tn_option_state option(const std::string& name) const {
    auto state = sized<tn_option_state>();
    check(tn_option_get(runtime_, name.c_str(), &state));
    return state;
  }
  /// Empty when it has no value.
  std::string option_text(const std::string& name) const { return or_empty(option(name).text); }
  int threads() const { return static_cast<int>(option("threads").as_int); }

  /// As in create<tn_listener>(TN_LISTENER_INTERFACE, "sleepy:iteration=5").
  template <class Interface>
  Instance<Interface> create(const char* interface_id, const std::string& spec) const {
    Instance<Interface> instance;
    check(tn_create(runtime_, interface_id, spec.c_str(), instance.out()));
    return instance;
  }

  template <class... Parts>
  void log(tn_log_level level, const Parts&... parts) const {
    tn_log(runtime_, level, cat(parts...).c_str());
  }

  tn_device* host() const { return tn_host_device(runtime_); }
  tn_memory_usage memory_usage() const {
    auto usage = sized<tn_memory_usage>();
    tn_device_usage(host(), &usage);
    return usage;
  }

 private:
  tn_runtime* runtime_;
};

struct PluginSearch {
  std::vector<std::string> files{};
  std::vector<std::string> dirs{};
  bool only_listed = false;
};

class Runtime : public RuntimeRef {
 public:
  explicit Runtime(const PluginSearch& search = {}) : Runtime(start(search)) {}
  explicit Runtime(RuntimeRef runtime) : Runtime(Handle(runtime.get())) {}

 private:
  explicit Runtime(Handle<tn_runtime> owner) : RuntimeRef(owner.get()), owner_(std::move(owner)) {}

  static Handle<tn_runtime> start(const PluginSearch& search) {
    const auto files = c_strings(search.files);
    const auto dirs = c_strings(search.dirs);
    auto config = sized<tn_runtime_config>();
    config.plugin_files = files.data();
    config.plugin_file_count = files.size();
    config.plugin_dirs = dirs.data();
    config.plugin_dir_count = dirs.size();
    config.flags = search.only_listed ? TN_RUNTIME_ONLY_LISTED_PLUGINS : 0;
    Handle<tn_runtime> runtime;
    check(tn_runtime_create(&config, runtime.out()));
    return runtime;
  }

  Handle<tn_runtime> owner_;
};

}  // namespace tenon
