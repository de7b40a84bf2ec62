// The TensorInfo and ConstTensor tables.
#pragma once

#include "armnn/flat.h"
#include "base/tensor.h"

namespace nnshim::armnn {

// A tensor as the file declares it. Arm NN lets a file leave a layer's output shape to be inferred.
struct Declared {
  TensorType type;
  bool has_shape = true;

  // Throws unless the shape is known and the type is valid.
  const TensorType& complete() const;
};

Declared read_info(const Table& info);
Tensor read_tensor(const Table& tensor);

Ref write_info(FlatBuilder& builder, const TensorType& type);
Ref write_tensor(FlatBuilder& builder, Ref info, DType dtype, const Bytes& data);

}  // namespace nnshim::armnn
