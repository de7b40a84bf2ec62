// A layer's descriptor to and from its table, by walking fields().
#pragma once

#include <string_view>
#include <vector>

#include "armnn/flat.h"
#include "graph/graph.h"

namespace nnshim::armnn {

using Views = std::vector<std::vector<uint32_t>>;

Views read_views(const Table& table, Field field);
std::vector<uint32_t> dims_of(const Shape& shape);

// The descriptor in a layer's table, for a valid `tag` other than Input, Output and Constant. Aliases are folded.
// A Concat's axis, and whatever the file keeps as the shape of an output, are left to the caller.
Layer read_descriptor(uint8_t tag, const Table& layer);

struct Descriptor {
  uint8_t tag = 0;
  Ref table;  // null if the layer has none
};
// The fields alone, which is all that most layers' tables hold.
Descriptor write_plain(FlatBuilder& builder, const Layer& layer);
Descriptor write_descriptor(FlatBuilder& builder, NodeView node);

// What the schema cannot hold is a StandIn named with this prefix and the layer's kind. Its last input is a constant
// that holds an Extension.
inline constexpr std::string_view kExtensionPrefix = "nnshim.";

struct Extension {
  Layer layer;
  std::vector<uint32_t> omitted;  // the positions of inputs that are left out, ascending
};
bool is_extension_record(const Bytes& bytes);
Extension read_extension(std::string_view kind, const Bytes& record);
Bytes write_extension(const Extension& extension);

}  // namespace nnshim::armnn
