#include "networks.h"

#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>

namespace check_device {
namespace {

using Dims = std::vector<uint32_t>;

constexpr uint32_t kLinear = ANEURALNETWORKS_FUSED_NONE;
constexpr uint32_t kRelu = ANEURALNETWORKS_FUSED_RELU;
// Weights keep activations near a spread of 1, so one scale serves them all.
constexpr float kActivationScale = 1.F / 32;

size_t elements(const Dims& dims) { return std::accumulate(dims.begin(), dims.end(), size_t{1}, std::multiplies()); }

struct Tensor {
  uint32_t operand;
  Dims dims;
};

class Builder {
 public:
  explicit Builder(const Format& format) : format_(format) {
    network_.model = create<ANeuralNetworksModel>("creating a model", ANeuralNetworksModel_create);
  }

  Tensor input(const Dims& dims) {
    Tensor tensor = activation(dims);
    input_ = tensor.operand;
    network_.input = random_values(format_.code, elements(dims), 2, kActivationScale);
    return tensor;
  }

  Tensor convolution(const Tensor& x, uint32_t channels, uint32_t window, uint32_t stride, uint32_t fused) {
    const auto [filter, bias] = weights({channels, window, window, x.dims[3]}, /*channel_axis=*/0);
    return apply(ANEURALNETWORKS_CONV_2D, {x.operand, filter, bias},
                 {ANEURALNETWORKS_PADDING_SAME, stride, stride, fused},
                 activation({1, x.dims[1] / stride, x.dims[2] / stride, channels}));
  }

  Tensor depthwise(const Tensor& x) {
    const auto [filter, bias] = weights({1, 3, 3, x.dims[3]}, /*channel_axis=*/3);
    return apply(ANEURALNETWORKS_DEPTHWISE_CONV_2D, {x.operand, filter, bias},
                 {ANEURALNETWORKS_PADDING_SAME, 1, 1, 1, kRelu}, activation(x.dims));
  }

  Tensor dense(const Tensor& x, uint32_t units, uint32_t fused) {
    const auto [matrix, bias] = weights({units, x.dims[1]}, /*channel_axis=*/0);
    return apply(ANEURALNETWORKS_FULLY_CONNECTED, {x.operand, matrix, bias}, {fused}, activation({x.dims[0], units}));
  }

  Tensor add(const Tensor& a, const Tensor& b) {
    return apply(ANEURALNETWORKS_ADD, {a.operand, b.operand}, {kLinear}, activation(a.dims));
  }

  Tensor halve(int32_t pooling, const Tensor& x) {
    return apply(pooling, {x.operand}, {ANEURALNETWORKS_PADDING_VALID, 2, 2, 2, 2, kLinear},
                 activation({1, x.dims[1] / 2, x.dims[2] / 2, x.dims[3]}));
  }

  Tensor softmax(const Tensor& x) {
    const uint32_t beta = constant(operand(ANEURALNETWORKS_FLOAT32, {}), bytes_of(1.F));
    const Tensor shares = activation(x.dims, 1.F / 256, /*zero_point=*/-128);
    return apply(ANEURALNETWORKS_SOFTMAX, {x.operand, beta}, {}, shares);
  }

  Network finish(const Tensor& output) {
    check(ANeuralNetworksModel_identifyInputsAndOutputs(model(), 1, &input_, 1, &output.operand), "naming the output");
    check(ANeuralNetworksModel_relaxComputationFloat32toFloat16(model(), format_.relaxed), "relaxing the model");
    check(ANeuralNetworksModel_finish(model()), "finishing the model");
    network_.output_bytes = elements(output.dims) * (format_.is_float() ? sizeof(float) : 1);
    return std::move(network_);
  }

 private:
  ANeuralNetworksModel* model() const { return network_.model.get(); }

  static Bytes bytes_of(auto value) {
    Bytes bytes(sizeof value);
    std::memcpy(bytes.data(), &value, sizeof value);
    return bytes;
  }

  // Spread evenly up to `bound`, and stored as `code` has them.
  Bytes random_values(int32_t code, size_t count, float bound, float scale) {
    const size_t width = code == ANEURALNETWORKS_TENSOR_FLOAT32 || code == ANEURALNETWORKS_TENSOR_INT32 ? 4 : 1;
    const int32_t zero_point = code == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM ? 128 : 0;
    Bytes bytes(count * width);
    for (size_t i = 0; i < count; ++i) {
      const float real = bound * (static_cast<float>(random_() % 2001) / 1000 - 1);
      const auto steps = static_cast<int32_t>(std::lround(real / scale)) + zero_point;
      const void* value = code == ANEURALNETWORKS_TENSOR_FLOAT32 ? static_cast<const void*>(&real) : &steps;
      std::memcpy(&bytes[i * width], value, width);  // Android is little-endian
    }
    return bytes;
  }

  // The zero point is the signed one.
  uint32_t operand(int32_t code, const Dims& dims, float scale = 0, int32_t zero_point = 0) {
    const ANeuralNetworksOperandType type{
        code, static_cast<uint32_t>(dims.size()), dims.empty() ? nullptr : dims.data(), format_.is_float() ? 0 : scale,
        format_.is_float() ? 0 : zero_point + (code == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM ? 128 : 0)};
    check(ANeuralNetworksModel_addOperand(model(), &type), "adding an operand");
    return operands_++;
  }

  Tensor activation(const Dims& dims, float scale = kActivationScale, int32_t zero_point = 0) {
    return {operand(format_.code, dims, scale, zero_point), dims};
  }

  uint32_t constant(uint32_t index, Bytes value) {
    const Bytes& kept = network_.constants.emplace_back(std::move(value));
    check(ANeuralNetworksModel_setOperandValue(model(), static_cast<int32_t>(index), kept.data(), kept.size()),
          "setting a constant");
    return index;
  }

  // A filter and its bias. As in TFLite's converter, int8 convolutions have a scale for each channel.
  std::pair<uint32_t, uint32_t> weights(const Dims& dims, uint32_t channel_axis) {
    const uint32_t channels = dims[channel_axis];
    const float bound = std::sqrt(4.F * static_cast<float>(channels) / static_cast<float>(elements(dims)));
    const float scale = bound / 127;
    const bool per_channel = format_.is_signed() && dims.size() == 4;
    const int32_t code = per_channel ? ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL : format_.code;
    const uint32_t filter = operand(code, dims, per_channel ? 0 : scale);
    if (per_channel) {
      std::vector<float> scales(channels);
      for (uint32_t i = 0; i < channels; ++i) scales[i] = scale * (0.8F + 0.1F * static_cast<float>(i % 5));
      const ANeuralNetworksSymmPerChannelQuantParams params{channel_axis, channels, scales.data()};
      check(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model(), static_cast<int32_t>(filter), &params),
            "setting scales");
    }
    constant(filter, random_values(code, elements(dims), bound, scale));

    const int32_t bias_code = format_.is_float() ? format_.code : ANEURALNETWORKS_TENSOR_INT32;
    const float bias_scale = scale * kActivationScale;
    const uint32_t bias = operand(bias_code, {channels}, per_channel ? 0 : bias_scale);
    return {filter, constant(bias, random_values(bias_code, channels, 0.25F, bias_scale))};
  }

  // The integers follow the tensors among the operation's inputs.
  Tensor apply(int32_t operation, std::vector<uint32_t> inputs, const std::vector<uint32_t>& integers, Tensor output) {
    for (const uint32_t value : integers)
      inputs.push_back(constant(operand(ANEURALNETWORKS_INT32, {}), bytes_of(value)));
    check(ANeuralNetworksModel_addOperation(model(), operation, inputs.size(), inputs.data(), 1, &output.operand),
          "adding an operation");
    ++network_.operations;
    return output;
  }

  Format format_;
  Network network_;
  std::minstd_rand random_;  // NOLINT(bugprone-random-generator-seed): every run checks the same networks
  uint32_t operands_ = 0;
  uint32_t input_ = 0;
};

}  // namespace

Network mobile(const Format& format) {
  Builder net(format);
  const Tensor stem = net.convolution(net.input({1, 96, 96, 3}), 24, 3, 2, kRelu);
  const Tensor expanded = net.depthwise(net.convolution(stem, 96, 1, 1, kRelu));
  const Tensor sum = net.add(stem, net.convolution(expanded, 24, 1, 1, kLinear));
  return net.finish(net.halve(ANEURALNETWORKS_MAX_POOL_2D, sum));
}

Network residual(const Format& format) {
  Builder net(format);
  const Tensor x = net.input({1, 28, 28, 32});
  const Tensor sum = net.add(x, net.convolution(net.convolution(x, 32, 3, 1, kRelu), 32, 3, 1, kLinear));
  return net.finish(net.halve(ANEURALNETWORKS_AVERAGE_POOL_2D, sum));
}

Network classifier(const Format& format) {
  Builder net(format);
  const Tensor hidden = net.dense(net.input({8, 1024}), 512, kRelu);
  return net.finish(net.softmax(net.dense(hidden, 10, kLinear)));
}

}  // namespace check_device
