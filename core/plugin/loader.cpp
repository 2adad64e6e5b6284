#include "plugin/loader.hpp"

#include <dlfcn.h>

#include <boost/dll/shared_library.hpp>
#include <mutex>

#include "arguments.hpp"
#include "plugin/manifest.hpp"

namespace tenon::core {
namespace {

#define TN_ADDRESS(name) &name,
constexpr tn_api api{sizeof(tn_api), TN_ABI_VERSION, TN_FUNCTIONS(TN_ADDRESS)};
#undef TN_ADDRESS

constexpr const char* entry_name = "tenon_plugin_entry";

}  // namespace

tn_plugin open_plugin(const std::string& absolute_path) {
  namespace dll = boost::dll;
  // Runtimes share a plugin's code, and with it the table that its entry point binds.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);

  // Never unloaded: threads, thread-local destructors and errors may all point into it.
  const auto mode = dll::load_mode::rtld_now | dll::load_mode::rtld_local |
                    static_cast<dll::load_mode::type>(RTLD_NODELETE);
  dll::shared_library library;
  dll::fs::error_code failure;
  library.load(absolute_path, failure, mode);
  if (failure) {
    // Boost keeps no more than a code, and may have tried other things since.
    if (!dlopen(absolute_path.c_str(), RTLD_NOW | RTLD_LOCAL)) fail(TN_IO, or_empty(dlerror()));
    fail(TN_IO, failure.message());
  }
  require(library.has(entry_name), "it is not a plugin: it does not export ", entry_name);

  const tn_plugin* stated = library.get<const tn_plugin*(const tn_api*)>(entry_name)(&api);
  require(stated != nullptr, "its entry point failed; it may need another release of Tenon than ",
          tn_version());
  check_abi_version(stated->abi_version);
  const tn_plugin plugin = received(stated, "its tn_plugin");
  require(plugin.load != nullptr, "it has no load callback");
  return plugin;
}

}  // namespace tenon::core
