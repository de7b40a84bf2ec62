// Signatures of the operations that rearrange elements.
#include <algorithm>

#include "base/tensor.h"
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

void check_concatenated_scales(Judge& judge) {
  const OperandType& result = judge.output().type;
  for (size_t index = 0; result.code == kU8 && index + 1 < judge.input_count(); ++index) {
    const Placed input = judge.input(index);
    if (same_encoding(input.type.element(), result.element())) continue;
    return judge.note("concatenated-scales", 3, [&] {
      return finding(input, str(input.type.element()), "CONCATENATION requantizes from feature level 3",
                     "give the inputs the output's scale and zero point");
    });
  }
}

void check_padded_zero_point(Judge& judge) {
  const Placed input = judge.input(0);
  if (input.type.code != kU8 || input.type.zero_point == 0) return;
  judge.note("padded-zero-point", 3, [&] {
    return finding(input, str("zero point ", input.type.zero_point),
                   str(judge.name(), " pads with the zero point from feature level 3"));
  });
}

// Every tensor of data has one rank, and the output `kGained` more.
template <int kGained>
void check_ranks_agree(Judge& judge) {
  std::optional<int> expected;
  if (const std::optional<int> rank = judge.output().rank(); rank > kGained) expected = *rank - kGained;
  for (size_t index = 0; index < judge.input_count(); ++index) {
    const Placed input = judge.input(index);
    if (!input.parameter.is_data || !input.rank()) continue;
    require(input.rank() == expected.value_or(*input.rank()), input, " is ", input.type,
            ": the other operands call for rank ", expected.value_or(0));
    expected = input.rank();
  }
}

void check_mirror_pad(Judge& judge) {
  check_ranks_agree<0>(judge);
  const Placed paddings = judge.input(1);
  require(may_match(paddings.type, {.shape = Shape{judge.input(0).rank().value_or(kUnknownDim), 2}}), paddings, " is ",
          paddings.type, ": MIRROR_PAD takes a pair for each axis of the input");
}

void check_reverse(Judge& judge) {
  check_ranks_agree<0>(judge);
  const Placed axes = judge.input(1);
  if (axes.rank() == 0 || may_match(axes.type, {.shape = Shape{1}})) return;
  judge.note("reverse", kNoLevel, [&] {
    return finding(axes, str(axes.type), "REVERSE takes one axis, in shape [1]", "reverse one axis at a time");
  });
}

// Empty unless it is a constant.
std::vector<int64_t> constant_integers(const Placed& placed) {
  if (placed.operand.lifetime != Lifetime::kConstant) return {};
  return read_integers({placed.type.element(), *placed.type.shape}, placed.operand.value.data());
}

// TensorFlow shrinks an axis to the element at `begin`. NNAPI also wants `end` and the stride to select just that one.
void check_shrunk_axes(Judge& judge) {
  const std::optional<Shape>& shape = judge.input(0).type.shape;
  const std::vector<int64_t> begin = constant_integers(judge.input(1));
  const std::vector<int64_t> end = constant_integers(judge.input(2));
  const std::vector<int64_t> strides = constant_integers(judge.input(3));
  const std::vector<int64_t> begin_mask = constant_integers(judge.input(4));
  const std::vector<int64_t> end_mask = constant_integers(judge.input(5));
  const std::vector<int64_t> shrink_mask = constant_integers(judge.input(6));
  if (!shape || begin_mask.empty() || end_mask.empty() || shrink_mask.empty() || judge.input_count() > 7) return;
  const auto axes = std::min<int64_t>({shape->rank(), std::ssize(begin), std::ssize(end), std::ssize(strides)});
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t length = (*shape)[axis];
    if ((shrink_mask[0] >> axis & 1) == 0 || length == kUnknownDim) continue;
    const auto clamp = [&](int64_t index) {
      return std::clamp<int64_t>(index < 0 ? index + length : index, 0, length);
    };
    const int64_t first = (begin_mask[0] >> axis & 1) != 0 ? 0 : clamp(begin[axis]);
    const int64_t span = ((end_mask[0] >> axis & 1) != 0 ? length : clamp(end[axis])) - first;
    const int64_t stride = strides[axis];
    if (span > 0 && span <= stride) continue;
    const auto describe = [&] {
      return finding(judge.input(6), str("set for axis ", axis),
                     "a shrunk axis must select one element, with a positive stride",
                     str("slice it from ", first, " to ", first + 1, " with stride 1"));
    };
    judge.note("shrunk-axes", kNoLevel, describe, Phase::kCompiling);
  }
}

// Each of these moves data of any type in nnshim.
Takes movable(CodeSet also = {}) { return Takes(kFloat | kQuant8 | also).beyond(kAny); }

void add_reshapers(Table& table) {
  const List same = {same_output()};
  table.add(Op::kReshape, "RESHAPE", 1, movable().since(6, kI32))
      .form({data4(), integers("shape")}, {same_output().ranks(0, 4, Phase::kNever)});
  table.add(Op::kSqueeze, "SQUEEZE", 2, movable()).form({data4(), integers("axes").omittable()}, same);
  table.add(Op::kExpandDims, "EXPAND_DIMS", 3, movable(kI32)).form({data(), axis()}, same);
  table.add(Op::kTranspose, "TRANSPOSE", 2, movable()).form({data4(), integers("permutation").omittable()}, same);
  table.add(Op::kTile, "TILE", 3, movable(kI32)).form({data(), integers("multiples")}, same);
  table.add(Op::kBroadcastTo, "BROADCAST_TO", kNoLevel, movable()).form({data(), integers("shape")}, same);
  table.add(Op::kReverse, "REVERSE", 7, movable(kI32))
      .form({data().ranks(0, 8, Phase::kNever), integers("axes")}, {same_output(Phase::kBuilding)})
      .rule(check_reverse);
}

void add_joins_and_cuts(Table& table) {
  const List same = {same_output()};
  const auto mask = [](std::string_view name) { return integer(name).defaults_to(0); };
  table.add(Op::kConcatenation, "CONCATENATION", 1, movable())
      .form({data4("inputs").repeated(), axis()}, {output()})
      .rule(check_concatenated_scales);
  table.add(Op::kPack, "PACK", 6, movable(kI32))
      .form({axis(), data("inputs").repeated().quantized(Quantization::kAsData, Phase::kBuilding)},
            {same_output(Phase::kBuilding)})
      .rule(check_ranks_agree<1>);
  table.add(Op::kSplit, "SPLIT", 3, movable(kI32))
      .form({data(), axis(), integer("num_splits")}, {tensor("outputs").repeated().quantized(Quantization::kAsData)});
  table.add(Op::kSlice, "SLICE", 3, movable(kI32)).form({data(), integers("begin"), integers("size")}, same);
  table.add(Op::kDynamicUpdateSlice, "DYNAMIC_UPDATE_SLICE", kNoLevel, movable())
      .form({data(), tensor("update"), integers("start")}, same);
  table.add(Op::kStridedSlice, "STRIDED_SLICE", 2, movable())
      .form({data4(), integers("begin"), integers("end"), integers("strides"), mask("begin_mask"), mask("end_mask"),
             mask("shrink_axis_mask"), mask("ellipsis_mask").trailing(kNoLevel), mask("new_axis_mask")},
            same)
      .rule(check_shrunk_axes);
}

void add_pads(Table& table) {
  const Spec paddings = integers("paddings");
  table.add(Op::kPad, "PAD", 2, movable()).form({data4(), paddings}, {same_output()}).rule(check_padded_zero_point);
  table.add(Op::kPadV2, "PAD_V2", 3, movable())
      .form({data4(), paddings, Spec("value", Kind::kReal, as_element)}, {same_output()});
  table.add(Op::kMirrorPad, "MIRROR_PAD", 7, movable(kI32))
      .form({data(), paddings, integer("mode").defaults_to(0)}, {same_output(Phase::kBuilding)})
      .rule(check_mirror_pad);
}

void add_blocks(Table& table) {
  const List same = {same_output()};
  const Spec layout = nchw().trailing(3);
  table.add(Op::kDepthToSpace, "DEPTH_TO_SPACE", 1, movable()).form({image(), integer("block_size"), layout}, same);
  table.add(Op::kSpaceToDepth, "SPACE_TO_DEPTH", 1, movable()).form({image(), integer("block_size"), layout}, same);
  table.add(Op::kBatchToSpaceNd, "BATCH_TO_SPACE_ND", 2, movable())
      .form({image(), integers("block"), layout, integers("crops").trailing(kNoLevel)}, same);
  table.add(Op::kSpaceToBatchNd, "SPACE_TO_BATCH_ND", 2, movable())
      .form({image(), integers("block"), integers("paddings"), layout}, same)
      .rule(check_padded_zero_point);
  table.add(Op::kChannelShuffle, "CHANNEL_SHUFFLE", 3, movable()).form({data4(), integer("groups"), axis()}, same);
}

}  // namespace

void add_movement(Table& table) {
  add_reshapers(table);
  add_joins_and_cuts(table);
  add_pads(table);
  add_blocks(table);
}

}  // namespace nnshim::nnapi::table
