// The options of one runtime. Safe from any thread.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "options/option.hpp"

namespace tenon::core {

class OptionRegistry {
 public:
  /// Gives the number that the word "auto" stands for.
  using Automatic = uint64_t (*)();

  /// Reads the environment. The first declaration of a name stands. `other` is a second spelling of
  /// the name.
  void declare(const tn_option& option, const std::string& name, const std::string& other = {},
               Automatic automatic = nullptr);

  bool has(std::string_view name) const;
  void set(std::string_view name, std::string_view text, tn_origin origin);
  /// Fails while the option has a bad value from the environment.
  tn_option_state get(std::string_view name) const;
  Dict descriptions() const;
  /// Grows with each set().
  uint64_t generation() const { return generation_; }

 private:
  struct Entry {
    Entry(const tn_option& option, const std::string& name) : declared(option, name) {}

    DeclaredOption declared;
    Automatic automatic = nullptr;
    std::string environment;
    std::string failure;
    tn_option_state state = sized<tn_option_state>();
  };

  Entry& find(std::string_view name) const;
  void assign(Entry& entry, std::string_view text, tn_origin origin);

  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Entry>, std::less<>> entries_;
  std::map<std::string, Entry*, std::less<>> spellings_;
  std::atomic<uint64_t> generation_ = 0;
  std::set<std::string> texts_;  ///< every value that has been set, since callers keep pointers
};

}  // namespace tenon::core
