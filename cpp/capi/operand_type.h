// From the C API's operand types to the Model's. Until a shape is complete, its rank or dimensions may be unknown.
#pragma once

#include <nnshim/NeuralNetworksTypes.h>

#include <optional>
#include <span>

#include "nnapi/operand.h"

namespace nnshim::capi {

// Which end of a model an operand is at.
enum class Side : uint8_t { kInput, kOutput };
constexpr auto names(Side /*tag*/) { return std::array{"input", "output"}; }

std::optional<Shape> read_shape(std::span<const uint32_t> dimensions);
nnapi::OperandType read_type(const ANeuralNetworksOperandType& type);

// All that the two say. Throws if they disagree.
std::optional<Shape> merge(const std::optional<Shape>& a, const std::optional<Shape>& b);

// Whether the two differ in nothing but shape.
bool same_elements(const nnapi::OperandType& a, const nnapi::OperandType& b);

// Of a static type. Throws past the limits.
size_t byte_size(const nnapi::OperandType& type);

}  // namespace nnshim::capi
