#include "armnn/descriptor.h"

#include <unordered_map>

#include "armnn/schema.h"

namespace nnshim::armnn {
namespace {

// An extension's record is a FlatBuffer of its own. Appending to a layer's fields() keeps old files readable; any other
// change to them, or to the order of its inputs, needs a new version.
constexpr const char* kExtensionIdentifier = "NNSX";
constexpr uint32_t kExtensionVersion = 1;
constexpr Field kVersion{0, "version"}, kOmitted{2, "omitted"};

template <class T>
void read_field(const Table& table, Field field, T& value) {
  value = table.get(field, value);
}

template <class T>
void read_field(const Table& table, Field field, std::vector<T>& values) {
  const std::span<const T> stored = table.list<T>(field);
  values.assign(stored.begin(), stored.end());
}

// Such a layer has no descriptor in a file. QuantizedLstm's one member is not a field.
template <class L>
constexpr bool kHasNoFields = std::is_empty_v<L> || std::is_same_v<L, QuantizedLstm>;

template <class L>
Layer read_fields(const Table& owner) {
  L layer;
  if constexpr (!kHasNoFields<L>) {
    const Table table = owner.child(kDescriptor);
    if constexpr (std::is_same_v<L, Splitter>) {
      layer = {read_views(table.child(kOrigins), kViewOrigins), read_views(table, kViewSizes)};
    } else {
      int slot = 0;
      L::fields(layer, [&](const char* name, auto& value) { read_field(table, {slot++, name}, value); });
    }
  }
  return layer;
}

using Read = Layer (*)(const Table&);
using Readers = std::unordered_map<std::string_view, Read>;

template <class... Layers>
Readers readers_of(Family<Layers...> /*family*/) {
  return {{Layers::kName, read_fields<Layers>}...};
}

template <class L, auto kOperation>
Layer read_alias(const Table& /*owner*/) {
  return L{kOperation};
}

// Files from before Gather had an axis have no descriptor for it.
Layer read_gather(const Table& owner) {
  Gather gather = owner.has(kDescriptor) ? *read_fields<Gather>(owner).as<Gather>() : Gather{};
  gather.counts_from_back = true;
  return gather;
}

Layer read_mean(const Table& owner) {
  const Table table = owner.child(kDescriptor);
  Reduce mean{.keep_dims = table.get<bool>(kKeepDims), .operation = ReduceOperation::kMean};
  read_field(table, kAxis, mean.axes);
  return mean;
}

Layer read_resize_bilinear(const Table& owner) {
  const Table table = owner.child(kDescriptor);
  return Resize{.size = {table.get<uint32_t>({0, "targetWidth"}), table.get<uint32_t>({1, "targetHeight"})},
                .method = ResizeMethod::kBilinear,
                .layout = table.get<Layout>({2, "dataLayout"}),
                .align_corners = table.get<bool>({3, "alignCorners"}),
                .half_pixel_centers = table.get<bool>({4, "halfPixelCenters"})};
}

const Readers& readers() {
  static const Readers& all = *new Readers([] {
    Readers special = {{"Abs", read_alias<ElementwiseUnary, UnaryOperation::kAbs>},
                       {"Rsqrt", read_alias<ElementwiseUnary, UnaryOperation::kRsqrt>},
                       {"Equal", read_alias<Comparison, ComparisonOperation::kEqual>},
                       {"Greater", read_alias<Comparison, ComparisonOperation::kGreater>},
                       {"Addition", read_alias<ElementwiseBinary, BinaryOperation::kAdd>},
                       {"Subtraction", read_alias<ElementwiseBinary, BinaryOperation::kSub>},
                       {"Multiplication", read_alias<ElementwiseBinary, BinaryOperation::kMul>},
                       {"Division", read_alias<ElementwiseBinary, BinaryOperation::kDiv>},
                       {"Maximum", read_alias<ElementwiseBinary, BinaryOperation::kMaximum>},
                       {"Minimum", read_alias<ElementwiseBinary, BinaryOperation::kMinimum>},
                       {"Merger", read_fields<Concat>},
                       {"Gather", read_gather},
                       {"Mean", read_mean},
                       {"ResizeBilinear", read_resize_bilinear}};
    special.merge(readers_of(AllLayers{}));
    return special;
  }());
  return all;
}

Ref write_views(FlatBuilder& builder, const Views& views) {
  std::vector<Ref> tables;
  tables.reserve(views.size());
  for (const std::vector<uint32_t>& view : views) tables.push_back(builder.table({{kElements, builder.list(view)}}));
  return builder.list(tables);
}

Ref write_origins(FlatBuilder& builder, uint32_t axis, const Views& origins, int rank) {
  return builder.table({{kAxis, axis},
                        {kViewCount, static_cast<uint32_t>(origins.size())},
                        {kViewRank, rank},
                        {kViewOrigins, write_views(builder, origins)}});
}

Views origins_of(const Concat& concat, NodeView node) {
  Views origins;
  std::vector<uint32_t> next(node.output().shape.rank());
  for (size_t i = 0; i < node.input_count(); ++i) {
    origins.push_back(next);
    next[concat.axis] += node.input(i).shape[static_cast<int>(concat.axis)];
  }
  return origins;
}

auto stored(FlatBuilder& /*builder*/, auto scalar) { return scalar; }

template <class T>
Ref stored(FlatBuilder& builder, const std::vector<T>& values) {
  return builder.list(values);
}

template <class L>
Ref write_fields(FlatBuilder& builder, const L& layer) {
  if constexpr (kHasNoFields<L>) {
    return {};
  } else if constexpr (std::is_same_v<L, Splitter>) {
    const Ref origins = write_origins(builder, 0, layer.origins, static_cast<int>(layer.origins[0].size()));
    return builder.table({{kOrigins, origins}, {kViewSizes, write_views(builder, layer.sizes)}});
  } else {
    std::vector<Cell> cells;
    L::fields(layer, [&](const char* name, const auto& value) {
      cells.emplace_back(Field{static_cast<int>(cells.size()), name}, stored(builder, value));
    });
    return builder.table(cells);
  }
}

}  // namespace

Views read_views(const Table& table, Field field) {
  Views views;
  for (const Table& view : table.children(field)) read_field(view, kElements, views.emplace_back());
  return views;
}

std::vector<uint32_t> dims_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

Layer read_descriptor(uint8_t tag, const Table& layer) { return readers().at(kLayerKinds[tag].name)(layer); }

Descriptor write_plain(FlatBuilder& builder, const Layer& layer) {
  Descriptor descriptor;
  layer.visit(AllLayers{}, [&]<class L>(const L& fields) {
    constexpr uint8_t kOwnTag = tag_of(L::kName);
    descriptor = {kOwnTag, write_fields(builder, fields)};
  });
  return descriptor;
}

Descriptor write_descriptor(FlatBuilder& builder, NodeView node) {
  const Layer& layer = node.layer();
  if (const auto* concat = layer.as<Concat>()) {
    return {tag_of(Concat::kName),
            write_origins(builder, concat->axis, origins_of(*concat, node), node.output().shape.rank())};
  }
  if (const auto* stack = layer.as<Stack>()) {
    return {tag_of(Stack::kName), builder.table({{kAxis, stack->axis},
                                                 {kStackCount, static_cast<uint32_t>(node.input_count())},
                                                 {kStackShape, builder.list(dims_of(node.input(0).shape))}})};
  }
  // Arm NN's accelerated backends average only in a Mean layer, which takes no integers.
  const auto* reduce = layer.as<Reduce>();
  if (reduce && reduce->operation == ReduceOperation::kMean && !is_integer(node.input(0).dtype)) {
    return {tag_of("Mean"), builder.table({{kAxis, builder.list(reduce->axes)}, {kKeepDims, reduce->keep_dims}})};
  }
  // Arm NN refuses an empty target. The output is still declared a scalar, which is what we go by.
  if (layer.as<Reshape>() && node.output().shape.rank() == 0) return write_plain(builder, Reshape{{1}});
  return write_plain(builder, layer);
}

bool is_extension_record(const Bytes& bytes) {
  return bytes.size() >= 2 * sizeof(uint32_t) && flatbuffers::BufferHasIdentifier(bytes.data(), kExtensionIdentifier);
}

Extension read_extension(std::string_view kind, const Bytes& record) {
  Source source(record);
  const Table root = Table::root(source);
  const auto version = root.get<uint32_t>(kVersion);
  const auto reader = readers().find(kind);
  if (version != kExtensionVersion || reader == readers().end()) {
    fail(ErrorKind::kUnsupported, "version ", version, " of this extension layer needs a newer nnshim");
  }
  Extension extension{reader->second(root), {}};
  read_field(root, kOmitted, extension.omitted);
  return extension;
}

Bytes write_extension(const Extension& extension) {
  FlatBuilder builder;
  const Ref root = builder.table({{kVersion, kExtensionVersion},
                                  {kDescriptor, write_plain(builder, extension.layer).table},
                                  {kOmitted, builder.list(extension.omitted)}});
  return join(builder.finish(root, kExtensionIdentifier));
}

}  // namespace nnshim::armnn
