#include "graph/keys.hpp"

#include <cstring>
#include <tenon/builder.hpp>

namespace tenon::core {
namespace {

void append_attributes(std::string& key, const Dict& attrs) {
  for (size_t index = 0; index < attrs.size(); ++index) {
    const tn_entry& entry = attrs.entry(index);
    key += cat(entry.key, '\0', entry.kind, entry.is_list, ' ');
    if (entry.kind == TN_ENTRY_STRING) {
      for (const char* text : std::span(static_cast<const char* const*>(entry.items), entry.count))
        append_bytes(key, text, std::strlen(text));
    } else {
      const size_t item =
          entry.kind == TN_ENTRY_INT || entry.kind == TN_ENTRY_FLOAT ? 8 : sizeof(void*);
      append_bytes(key, static_cast<const char*>(entry.items), entry.count * item);
    }
  }
}

}  // namespace

std::string key_of(const Tensor& host) {
  std::string key = to_string(host);
  append_bytes(key, static_cast<const char*>(host.data()), host.bytes());
  return key;
}

std::string key_of(const tn_call& call) {
  std::string key;
  const int64_t version = Call(&call).version();
  append_bytes(key, &call.op);
  append_bytes(key, &version);
  append_bytes(key, &call.output_count);
  append_bytes(key, call.inputs, call.input_count);
  append_attributes(key, Dict(call.attrs));
  return key;
}

std::string key_of(const Graph& graph) {
  std::string key;
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    const Value value = graph.value(id);
    append_bytes(key, &value->kind);
    append_bytes(key, &value->dtype);
    append_bytes(key, value->shape, value.shape().size());
    if (value->kind == TN_VALUE_CONSTANT && value.tensor().bytes() <= most_compared_bytes) {
      key += key_of(value.tensor().to_host());
    } else {
      append_bytes(key, &value->tensor);
    }
  }
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node node = graph.node(id);
    key += cat(node.domain(), '\0', node.op(), '\0', node->name, '\0', node->version, ' ');
    append_bytes(key, node->inputs, node->input_count);
    append_bytes(key, node->outputs, node->output_count);
    append_attributes(key, node.attrs());
  }
  const tn_graph_info& info = graph.info();
  append_bytes(key, info.outputs, info.output_count);
  append_bytes(key, info.updated, info.update_count);
  append_bytes(key, info.updates, info.update_count);
  return key;
}

}  // namespace tenon::core
