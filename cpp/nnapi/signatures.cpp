#include "nnapi/signatures.h"

#include <algorithm>

#include "nnapi/table/table.h"

namespace nnshim::nnapi {
namespace {

std::vector<Signature> build_table() {
  table::Table table;
  table::add_elementwise(table);
  table::add_linear(table);
  table::add_image(table);
  table::add_reduction(table);
  table::add_movement(table);
  table::add_indexing(table);
  table::add_recurrent(table);
  table::add_detection(table);
  table::add_control(table);
  return std::move(table).sorted();
}

std::span<const Signature> whole_table() {
  // Never destroyed: a client's thread may still be building a model while the process exits.
  static const auto* const table = new std::vector<Signature>(build_table());
  return *table;
}

}  // namespace

ElementType required_element(const Parameter& parameter, OperandCode code, const OperandType& data) {
  const DType dtype = OperandType{code}.element().dtype;
  const bool is_unsigned = dtype == DType::kQUInt8;
  if (parameter.quantization == Quantization::kEighths) return {dtype, 0.125F, 0};
  // TFLite's 16-bit activations have no zero point, so both ranges map to the same scale.
  const bool is_wide = size_of(dtype) == 2;
  switch (parameter.quantization) {
    case Quantization::kZeroToOne:
      if (dtype == DType::kQSymm8) return {dtype, 0x1p-7F};
      return is_wide ? ElementType{dtype, 0x1p-15F} : ElementType{dtype, 0x1p-8F, is_unsigned ? 0 : -128};
    case Quantization::kMinusOneToOne: return {dtype, is_wide ? 0x1p-15F : 0x1p-7F, is_unsigned ? 128 : 0};
    default: return {dtype, data.scale, data.zero_point};
  }
}

std::span<const Signature> signatures() { return whole_table().first(whole_table().size() - 1); }

const Signature* find_signature(OperationCode code) {
  const std::span<const Signature> table = whole_table();
  const auto precedes = [](const Signature& signature, OperationCode wanted) { return signature.code < wanted; };
  const auto found = std::lower_bound(table.begin(), table.end(), code, precedes);
  return found != table.end() && found->code == code ? &*found : nullptr;
}

}  // namespace nnshim::nnapi
