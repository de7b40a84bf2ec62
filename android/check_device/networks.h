// Small networks with seeded weights, made of the layers that apps use most.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "handles.h"

namespace check_device {

using Bytes = std::vector<uint8_t>;

struct Format {
  const char* name;
  int32_t code;
  bool relaxed;
  // For a whole network: in steps if it is quantized, else as a share of 1 + |expected|.
  double tolerance;

  bool is_float() const { return code == ANEURALNETWORKS_TENSOR_FLOAT32; }
  bool is_signed() const { return code == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED; }
};

inline constexpr std::array kFormats{
    Format{"float32", ANEURALNETWORKS_TENSOR_FLOAT32, false, 1e-4},
    Format{"relaxed", ANEURALNETWORKS_TENSOR_FLOAT32, true, 0.02},
    Format{"uint8", ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, false, 4},
    Format{"int8", ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED, false, 4},
};

// A finished model with one input and one output.
struct Network {
  std::deque<Bytes> constants;  // NNAPI borrows them
  Handle<ANeuralNetworksModel> model;
  size_t operations = 0;
  Bytes input;
  size_t output_bytes = 0;
};

// A strided convolution, an inverted residual block and pooling, as in MobileNetV2.
Network mobile(const Format& format);
// Two 3x3 convolutions and their shortcut, as in ResNet.
Network residual(const Format& format);
// Fully connected layers and a softmax.
Network classifier(const Format& format);

}  // namespace check_device
