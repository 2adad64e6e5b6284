#include <map>
#include <mutex>
#include <tenon/dict.hpp>

#include "arguments.hpp"
#include "counted.hpp"
#include "suggestion.hpp"

using namespace tenon;
using namespace tenon::core;

// A session is never released under the lock, since that may take long.
struct tn_registry : Counted<tn_registry> {
  using Entry = Handle<tn_session>;

  void put(const char* id, tn_session* session, bool replaces) {
    require(*given(id, "the id"), "a graph needs an id to be registered under");
    Entry other(given(session, "the session"));
    const std::lock_guard lock(mutex);
    Entry& place = sessions[id];
    require(replaces || !place, "a graph is registered as ", quote(id), " already");
    std::swap(place, other);
  }

  Entry find(const char* id) {
    const std::lock_guard lock(mutex);
    const auto found = sessions.find(given(id, "the id"));
    return found == sessions.end() ? Entry() : found->second;
  }

  Entry take(const char* id) {
    const std::lock_guard lock(mutex);
    const auto taken = sessions.extract(given(id, "the id"));
    return taken ? std::move(taken.mapped()) : Entry();
  }

  std::vector<std::string> ids() {
    const std::lock_guard lock(mutex);
    std::vector<std::string> all;
    all.reserve(sessions.size());
    for (const auto& [id, session] : sessions) all.push_back(id);
    return all;
  }

  [[noreturn]] void fail_unknown(const char* id) {
    fail(TN_INVALID, "no graph is registered as ", quote(id), suggestion(id, ids()));
  }

  std::mutex mutex;
  std::map<std::string, Entry, std::less<>> sessions;
};

tn_error* tn_registry_create(tn_registry** registry) {
  return guard([&] {
    given(registry, "the result");
    *registry = new tn_registry;
  });
}

void tn_registry_retain(tn_registry* registry) { tn_registry::retain(registry); }
void tn_registry_release(tn_registry* registry) { tn_registry::release(registry); }

tn_error* tn_registry_add(tn_registry* registry, const char* id, tn_session* session) {
  return guard([&] { given(registry, "the registry")->put(id, session, false); });
}

tn_error* tn_registry_replace(tn_registry* registry, const char* id, tn_session* session) {
  return guard([&] { given(registry, "the registry")->put(id, session, true); });
}

tn_error* tn_registry_forget(tn_registry* registry, const char* id) {
  return guard([&] {
    if (!given(registry, "the registry")->take(id)) registry->fail_unknown(id);
  });
}

tn_error* tn_registry_find(tn_registry* registry, const char* id, tn_session** session) {
  return guard([&] {
    given(session, "the result");
    *session = given(registry, "the registry")->find(id).hand_over();
  });
}

tn_error* tn_registry_list(tn_registry* registry, tn_dict** listing) {
  return guard([&] {
    given(listing, "the result");
    *listing = Dict::of("ids", given(registry, "the registry")->ids()).hand_over();
  });
}

tn_error* tn_registry_run(tn_registry* registry, const char* id, const tn_dict* inputs,
                          const tn_run_request* request, tn_dict** outputs) {
  return guard([&] {
    const Handle<tn_session> session = given(registry, "the registry")->find(id);
    if (!session) registry->fail_unknown(id);
    check(tn_session_run_with(session.get(), inputs, request, outputs));
  });
}
