#include "attributes.hpp"

#include "tensor_reader.hpp"

namespace tenon::tensorflow {
namespace {

void read_list(const char* key, const AttrValue::List& list, Dict& attrs) {
  if (list.s_size() > 0) {
    attrs.set(key, std::vector(list.s().begin(), list.s().end()));
  } else if (list.f_size() > 0) {
    attrs.set(key, std::vector<double>(list.f().begin(), list.f().end()));
  } else if (list.type_size() > 0) {
    attrs.set(key, Shape(list.type().begin(), list.type().end()));
  } else if (list.func_size() == 0) {
    attrs.set(key, Shape(list.i().begin(), list.i().end()));
  }
}

}  // namespace

const AttrValue& attribute(const NodeDef& node, std::string_view key) {
  for (const Attribute& pair : node.attr()) {
    if (pair.key() == key) return pair.value();
  }
  return AttrValue::default_instance();
}

Dict read_attributes(const NodeDef& node) {
  Dict attrs;
  for (const Attribute& pair : node.attr()) {
    if (pair.key().starts_with('_')) continue;
    const char* key = pair.key().c_str();
    const AttrValue& value = pair.value();
    switch (value.value_case()) {
      case AttrValue::kList: read_list(key, value.list(), attrs); break;
      case AttrValue::kS: attrs.set(key, value.s()); break;
      case AttrValue::kI: attrs.set(key, value.i()); break;
      case AttrValue::kF: attrs.set(key, value.f()); break;
      case AttrValue::kB: attrs.set(key, value.b()); break;
      case AttrValue::kType: attrs.set(key, value.type()); break;
      case AttrValue::kShape:
        if (!value.shape().unknown_rank()) attrs.set(key, extents_of(value.shape()));
        break;
      case AttrValue::kFunc: break;
      // A rule that reads it then fails, where it would take a missing one for its default.
      default: attrs.set(key, std::vector<std::string>{"unread"});
    }
  }
  return attrs;
}

std::string describe(const NodeDef& node) {
  return cat("node ", quote(node.name()), " (", node.op(), ')');
}

}  // namespace tenon::tensorflow
