// Layers that reduce, rank or normalize along axes.
#pragma once

#include "graph/layers/geometry.h"

namespace nnshim {

enum class ReduceOperation : int8_t { kSum, kMax, kMean, kMin, kProd };
constexpr auto names(ReduceOperation /*tag*/) { return std::array{"Sum", "Max", "Mean", "Min", "Prod"}; }

// No axes means all of them. Reducing every axis without keep_dims gives shape [1].
struct Reduce {
  static constexpr std::string_view kName = "Reduce";

  bool keep_dims = false;
  std::vector<uint32_t> axes = {};
  ReduceOperation operation = ReduceOperation::kSum;

  static void fields(auto& self, auto&& visit) {
    visit("keep_dims", self.keep_dims);
    visit("axes", self.axes);
    visit("operation", self.operation);
  }
};
Shapes infer(const Reduce& layer, Inputs inputs);
AxisSet reduced_axes(const Reduce& layer, const Shape& input);

enum class Extreme : int8_t { kMin, kMax };
constexpr auto names(Extreme /*tag*/) { return std::array{"Min", "Max"}; }

// The first index of the extreme. An input of rank 1 gives shape [1].
struct ArgMinMax {
  static constexpr std::string_view kName = "ArgMinMax";

  Extreme extreme = Extreme::kMin;
  int32_t axis = 0;

  static void fields(auto& self, auto&& visit) {
    visit("extreme", self.extreme);
    visit("axis", self.axis);
  }
};
Shapes infer(const ArgMinMax& layer, Inputs inputs);

// Outputs: the k largest along the last axis, in descending order, and their indices.
struct TopK {
  static constexpr std::string_view kName = "TopK";
  static constexpr bool kExtension = true;

  uint32_t k = 0;
  bool reverse_ties = false;  // of equal values the higher index comes first, as in NNAPI

  static void fields(auto& self, auto&& visit) {
    visit("k", self.k);
    visit("reverse_ties", self.reverse_ties);
  }
};
Shapes infer(const TopK& layer, Inputs inputs);

struct Softmax {
  static constexpr std::string_view kName = "Softmax";

  float beta = 0;
  int32_t axis = -1;

  static void fields(auto& self, auto&& visit) {
    visit("beta", self.beta);
    visit("axis", self.axis);
  }
};
Shapes infer(const Softmax& layer, Inputs inputs);

struct LogSoftmax {
  static constexpr std::string_view kName = "LogSoftmax";

  float beta = 1;
  int32_t axis = -1;

  static void fields(auto& self, auto&& visit) {
    visit("beta", self.beta);
    visit("axis", self.axis);
  }
};
Shapes infer(const LogSoftmax& layer, Inputs inputs);

// Divides by sqrt(max(sum of squares, epsilon)) along the last axis (NHWC) or the third from last (NCHW).
struct L2Normalization {
  static constexpr std::string_view kName = "L2Normalization";

  Layout layout = Layout::kNchw;
  float epsilon = 1e-12F;

  static void fields(auto& self, auto&& visit) {
    visit("layout", self.layout);
    visit("epsilon", self.epsilon);
  }
};
Shapes infer(const L2Normalization& layer, Inputs inputs);
// Any rank will do: the shape is taken to have leading 1s.
AxisSplit split_at_channels(const Shape& shape, Layout layout);

enum class NormalizationReach : int8_t { kAcrossChannels, kWithinChannel };
constexpr auto names(NormalizationReach /*tag*/) { return std::array{"AcrossChannels", "WithinChannel"}; }

enum class NormalizationMethod : int8_t { kLocalBrightness, kLocalContrast };
constexpr auto names(NormalizationMethod /*tag*/) { return std::array{"LocalBrightness", "LocalContrast"}; }

// Local response normalization. `size` is the whole window, and alpha is not divided by it.
// Across channels it takes any rank, as L2Normalization does.
struct Normalization {
  static constexpr std::string_view kName = "Normalization";

  NormalizationReach reach = NormalizationReach::kAcrossChannels;
  NormalizationMethod method = NormalizationMethod::kLocalBrightness;
  uint32_t size = 0;
  float alpha = 0;
  float beta = 0;
  float k = 0;
  Layout layout = Layout::kNchw;

  static void fields(auto& self, auto&& visit) {
    visit("reach", self.reach);
    visit("method", self.method);
    visit("size", self.size);
    visit("alpha", self.alpha);
    visit("beta", self.beta);
    visit("k", self.k);
    visit("layout", self.layout);
  }
};
Shapes infer(const Normalization& layer, Inputs inputs);

struct InstanceNormalization {
  static constexpr std::string_view kName = "InstanceNormalization";

  float gamma = 0;
  float beta = 0;
  float epsilon = 0;
  Layout layout = Layout::kNhwc;

  static void fields(auto& self, auto&& visit) {
    visit("gamma", self.gamma);
    visit("beta", self.beta);
    visit("epsilon", self.epsilon);
    visit("layout", self.layout);
  }
};
Shapes infer(const InstanceNormalization& layer, Inputs inputs);
// With height and width as one axis.
AxisSplit split_at_pixels(const Shape& image, Layout layout);

// Inputs: x, mean, variance, beta, gamma.
struct BatchNormalization {
  static constexpr std::string_view kName = "BatchNormalization";

  float epsilon = 0;
  Layout layout = Layout::kNhwc;

  static void fields(auto& self, auto&& visit) {
    visit("epsilon", self.epsilon);
    visit("layout", self.layout);
  }
};
Shapes infer(const BatchNormalization& layer, Inputs inputs);

using ReductionLayers = Family<Reduce, ArgMinMax, TopK, Softmax, LogSoftmax, L2Normalization, Normalization,
                               InstanceNormalization, BatchNormalization>;

}  // namespace nnshim
