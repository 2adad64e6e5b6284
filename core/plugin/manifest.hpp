// Reading what a plugin provides without loading it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tenon::core {

/// A factory, or with the kind "op" a domain.
struct Provision {
  std::string kind;
  std::string name;

  bool operator==(const Provision&) const = default;
};

/// Nothing if the file has no manifest. Fails if it is no whole shared library, which the loader
/// might crash on, or if it is for another version of the ABI.
std::optional<std::vector<Provision>> read_manifest(const std::string& path);

/// The reason to skip a plugin that states `version`, if there is one.
void check_abi_version(uint64_t version);

}  // namespace tenon::core
