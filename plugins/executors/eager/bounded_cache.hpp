// A map from strings of words that forgets what was used longest ago.
#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>
#include <vector>

namespace tenon::eager {

using Key = std::vector<uint64_t>;

template <class Item>
class BoundedCache {
 public:
  explicit BoundedCache(size_t capacity) : capacity_(capacity) {}

  /// Valid until the next call.
  template <class Make>
  const Item& get(const Key& key, Make make) {
    if (const auto found = places_.find(key); found != places_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
    } else {
      entries_.push_front({key, make()});
      places_.emplace(entries_.front().key, entries_.begin());
      if (entries_.size() > capacity_) {
        places_.erase(entries_.back().key);
        entries_.pop_back();
      }
    }
    return entries_.front().item;
  }

  size_t size() const { return entries_.size(); }

 private:
  using Words = std::span<const uint64_t>;
  struct Entry {
    Key key;
    Item item;
  };
  struct Hash {
    size_t operator()(Words words) const {
      uint64_t hash = 0;
      for (const uint64_t word : words) hash = (hash + word) * 0x9e3779b97f4a7c15;
      return hash ^ hash >> 32;
    }
  };
  struct Equal {
    bool operator()(Words a, Words b) const { return std::ranges::equal(a, b); }
  };

  size_t capacity_;
  std::list<Entry> entries_;  ///< the last used first
  std::unordered_map<Words, typename std::list<Entry>::iterator, Hash, Equal> places_;
};

}  // namespace tenon::eager
