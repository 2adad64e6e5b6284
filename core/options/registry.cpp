#include "options/registry.hpp"

#include <cctype>
#include <cstdlib>

#include "suggestion.hpp"

namespace tenon::core {
namespace {

std::string variable_for(std::string_view name) {
  std::string variable = "TENON_";
  for (const unsigned char letter : name)
    variable += std::isalnum(letter) ? static_cast<char>(std::toupper(letter)) : '_';
  return variable;
}

}  // namespace

void OptionRegistry::declare(const tn_option& option, const std::string& name,
                             const std::string& other, Automatic automatic) {
  const std::lock_guard lock(mutex_);
  if (entries_.contains(name)) return;
  auto entry = std::make_unique<Entry>(option, name);
  entry->automatic = automatic;
  entry->environment = variable_for(name);
  entry->state.option = &entry->declared.get();
  entry->state.environment = entry->environment.c_str();
  entry->state.origin = TN_ORIGIN_DEFAULT;
  if (option.default_value) assign(*entry, option.default_value, TN_ORIGIN_DEFAULT);

  const std::string other_variable = other.empty() ? "" : variable_for(other);
  for (const char* variable :
       {entry->state.environment, or_null(other_variable), option.environment_alias}) {
    const char* text = variable ? std::getenv(variable) : nullptr;
    if (!text || !*text) continue;
    try {
      assign(*entry, text, TN_ORIGIN_ENVIRONMENT);
    } catch (const Error& error) {
      entry->failure = cat("the environment variable ", variable, ": ", error.what());
    }
    break;
  }
  if (!other.empty()) spellings_.emplace(other, entry.get());
  entries_.emplace(name, std::move(entry));
}

bool OptionRegistry::has(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(name) || spellings_.contains(name);
}

void OptionRegistry::set(std::string_view name, std::string_view text, tn_origin origin) {
  const std::lock_guard lock(mutex_);
  Entry& entry = find(name);
  in_context(cat("option ", name), [&] { assign(entry, text, origin); });
  ++generation_;
}

tn_option_state OptionRegistry::get(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const Entry& entry = find(name);
  require(entry.failure.empty(), entry.failure);
  return entry.state;
}

Dict OptionRegistry::descriptions() const {
  const std::lock_guard lock(mutex_);
  Dict result;
  for (const auto& [name, entry] : entries_)
    result.set(name.c_str(), entry->declared.get().description);
  return result;
}

OptionRegistry::Entry& OptionRegistry::find(std::string_view name) const {
  if (const auto found = entries_.find(name); found != entries_.end()) return *found->second;
  if (const auto found = spellings_.find(name); found != spellings_.end()) return *found->second;
  std::vector<std::string> known;
  for (const auto& entry : entries_) known.push_back(entry.first);
  fail(TN_INVALID, "there is no option ", quote(name), suggestion(name, known));
}

void OptionRegistry::assign(Entry& entry, std::string_view text, tn_origin origin) {
  if (entry.automatic && text == "auto") return assign(entry, cat(entry.automatic()), origin);
  const Number number = parse_option(entry.declared.get(), text);
  entry.state.text = texts_.emplace(text).first->c_str();
  entry.state.as_int = number.as_int;
  entry.state.as_float = number.as_float;
  entry.state.origin = origin;
  entry.failure.clear();
}

}  // namespace tenon::core
