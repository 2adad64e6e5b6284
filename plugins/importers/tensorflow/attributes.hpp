// A node's attributes.
#pragma once

#include <tenon_tensorflow.pb.h>

#include <tenon/dict.hpp>

namespace tenon::tensorflow {

/// An empty value if the node lacks it.
const AttrValue& attribute(const NodeDef& node, std::string_view key);

/// All but functions, and the annotations whose names start with "_". A shape is a list of extents,
/// and is left out if its rank is unknown.
Dict read_attributes(const NodeDef& node);

/// As in: node "add" (AddV2).
std::string describe(const NodeDef& node);

}  // namespace tenon::tensorflow
