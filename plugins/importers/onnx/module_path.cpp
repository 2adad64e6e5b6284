#include "module_path.hpp"

#include <tenon_onnx.pb.h>

#include <tenon/text.hpp>
#include <vector>

#include "common/onnx/conventions.hpp"

namespace tenon::onnx {
namespace {

/// The pieces that end with a separator; what follows the last one is dropped.
std::vector<std::string_view> pieces_before(char separator, std::string_view text) {
  std::vector<std::string_view> pieces;
  for (size_t end = text.find(separator); end != text.npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return pieces;
}

/// PyTorch lists the enclosing modules and then the op: "['', 'layer2', 'layer2.0', 'add_3']".
std::string from_name_scopes(std::string_view list) {
  const auto pieces = pieces_before('\'', list);
  return pieces.size() < 4 ? "" : std::string(pieces[pieces.size() - 3]);
}

/// Other exporters put it in the name. In "/layer2/layer2.0/conv1/Conv", an item of a container
/// repeats the container's name.
std::string from_name(std::string_view name) {
  std::vector<std::string_view> modules;
  for (const std::string_view piece : pieces_before('/', name)) {
    if (!modules.empty() && piece.starts_with(cat(modules.back(), '.'))) modules.pop_back();
    if (!piece.empty()) modules.push_back(piece);
  }
  return join(modules, ".");
}

}  // namespace

std::string module_path(const NodeProto& node) {
  for (const Property& property : node.metadata_props()) {
    if (property.key() == scope_property) return property.value();
    if (property.key() == "pkg.torch.onnx.name_scopes") return from_name_scopes(property.value());
  }
  return from_name(node.name());
}

}  // namespace tenon::onnx
