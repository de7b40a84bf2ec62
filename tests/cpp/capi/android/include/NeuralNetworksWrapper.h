#pragma once

#include <nnshim/NeuralNetworksTypes.h>

#include <vector>

namespace android::nn::wrapper {

struct OperandType {
  ANeuralNetworksOperandType operandType;
  std::vector<uint32_t> dimensions;
};

}  // namespace android::nn::wrapper
