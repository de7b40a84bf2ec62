// Readers for the kinds of operand that many operations share, and the small groups of layers that they call for.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "convert/operation_reader.h"

namespace nnshim {

// `name` is for the message if the value is below `least` or does not fit an int32.
uint32_t checked_size(int64_t value, std::string_view name, int64_t least = 0);
uint32_t read_size(OperationReader& op, std::string_view name, int64_t least = 0);
std::vector<uint32_t> read_sizes(OperationReader& op, std::string_view name);
// A width, then a height, each at least 1.
Size2d read_size_2d(OperationReader& op, std::string_view name);
Shape read_shape(OperationReader& op);

// These three may be absent, and then give false, NHWC and the last axis.
bool read_option(OperationReader& op);
Layout read_layout(OperationReader& op);
int read_last_axis(OperationReader& op, const Shape& shape);

// NNAPI's FuseCode. None if it asks for no activation.
using FusedActivation = std::optional<Activation>;
FusedActivation read_fused_activation(OperationReader& op);
ValueId fuse(OperationReader& op, ValueId value, const FusedActivation& activation);

inline constexpr Activation kRelu = {ActivationFunction::kRelu};
inline constexpr Activation kRelu1 = {ActivationFunction::kBoundedRelu, 1, -1};
inline constexpr Activation kRelu6 = {ActivationFunction::kBoundedRelu, 6, 0};

// These keep the value's element type.
ValueId to_nhwc(OperationReader& op, ValueId image, Layout from);
ValueId from_nhwc(OperationReader& op, ValueId image, Layout to);
// Arm NN broadcasts only between equal ranks.
std::vector<ValueId> with_equal_ranks(OperationReader& op, std::vector<ValueId> values);

ValueId int32_constant(OperationReader& op, const Shape& shape, const std::vector<int32_t>& values);

// The integers from 0 up to `count`, as int32.
ValueId count_up(OperationReader& op, int64_t count);

// Ends an operation with a layer that gives all of its outputs.
void finish(OperationReader& op, Layer layer, std::vector<ValueId> inputs);
// The same for a layer that gives shape [1] if it leaves no axis. An imported model then has a scalar.
void finish_dropping_axes(OperationReader& op, Layer layer, ValueId input, int axes_left);
// Ends it with a value in another shape, requantized if need be.
void finish_reshaped(OperationReader& op, ValueId value, const Shape& shape);

}  // namespace nnshim
