// The entry point of a plugin written in C++:
//
//   TENON_PLUGIN("mine", "1.0", registrar) { registrar.add<MyListener>("mine", "What it does"); }
#pragma once

#include <tenon/c/plugin.h>

#include <memory>
#include <tenon/dict.hpp>

namespace tenon {

/// The fields of tn_option.
struct Option {
  const char* name;
  tn_option_type type;
  const char* default_value;
  const char* description;
  uint32_t flags = 0;
  const char* choices = nullptr;
  const char* environment_alias = nullptr;

  tn_option to_c() const {
    return {sizeof(tn_option), name,        type,    flags,
            default_value,     description, choices, environment_alias};
  }
};

/// A struct of callbacks whose state is `object`, which it then owns.
template <class Struct, class Object>
Struct owning(std::unique_ptr<Object> object) noexcept {
  auto table = sized<Struct>();
  table.state = object.release();
  table.destroy = [](void* state) { delete static_cast<Object*>(state); };
  return table;
}

class Registrar {
 public:
  explicit Registrar(tn_registrar* registrar) : registrar_(registrar) {}
  tn_registrar* get() const { return registrar_; }

  /// T derives from one of the base classes in this folder, and is made from (RuntimeRef, const
  /// Dict& options), from (RuntimeRef) or from nothing. It may have a static probe(), which throws
  /// if this machine cannot run it.
  template <class T>
  void add(const char* name, const char* description,
           std::initializer_list<Option> options = {}) const {
    std::vector<tn_option> declared;
    std::vector<const tn_option*> pointers;
    declared.reserve(options.size());
    for (const Option& option : options) pointers.push_back(&declared.emplace_back(option.to_c()));
    tn_factory factory{sizeof factory,  T::interface_id, name,      description, pointers.data(),
                       pointers.size(), nullptr,         create<T>, nullptr};
    if constexpr (requires { T::probe(); })
      factory.probe = [](void* /*context*/) { return guard(T::probe); };
    check(tn_register_factory(registrar_, &factory));
  }

  /// An option of the whole runtime.
  void add_option(const Option& option) const {
    const tn_option declared = option.to_c();
    check(tn_register_option(registrar_, &declared));
  }

 private:
  template <class T>
  static tn_error* create(void* /*context*/, tn_runtime* runtime, const tn_dict* options,
                          void* instance) {
    return guard([&] {
      std::unique_ptr<T> object;
      if constexpr (std::constructible_from<T, RuntimeRef, const Dict&>) {
        object = std::make_unique<T>(RuntimeRef(runtime), Dict(options));
      } else if constexpr (std::constructible_from<T, RuntimeRef>) {
        object = std::make_unique<T>(RuntimeRef(runtime));
      } else {
        object = std::make_unique<T>();
      }
      const auto table = T::to_c(std::move(object));
      tn_fill(instance, &table);
    });
  }

  tn_registrar* registrar_;
};

/// The base of every interface: instances stay where they are made.
class Implementation {
 public:
  Implementation() = default;
  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;
  virtual ~Implementation() = default;
};

}  // namespace tenon

#define TENON_PLUGIN(name, version, registrar)                                           \
  static void tenon_plugin_load(const ::tenon::Registrar&(registrar));                   \
  const tn_plugin* tenon_plugin_entry(const tn_api* api) {                               \
    static constexpr tn_plugin plugin{                                                   \
        sizeof(tn_plugin), TN_ABI_VERSION, name, version, [](tn_registrar* target) {     \
          return ::tenon::guard([&] { tenon_plugin_load(::tenon::Registrar(target)); }); \
        }};                                                                              \
    return tn_bind(api) ? &plugin : nullptr;                                             \
  }                                                                                      \
  static void tenon_plugin_load(const ::tenon::Registrar&(registrar))
