#include "backends/cpu/linear/image.h"
#include "backends/cpu/select.h"
#include "backends/shared/boxes.h"
#include "kernels/scores.h"

namespace nnshim::cpu {
namespace {

using kernels::Format;

// Reads single elements of a float or 8-bit tensor as real numbers.
class Decoder {
 public:
  explicit Decoder(const ElementType& type)
      : encoding_(stored_encoding(type)), scale_(is_float(type.dtype) ? 1 : type.scale) {}

  Format format() const { return encoding_.format; }
  float real(float stored) const { return (stored - static_cast<float>(encoding_.zero)) * scale_; }
  auto over(const std::byte* data) const {
    return [this, data](int64_t index) {
      if (format() == Format::kFloat32) return reinterpret_cast<const float*>(data)[index];
      if (format() == Format::kInt8) return real(reinterpret_cast<const int8_t*>(data)[index]);
      return real(reinterpret_cast<const uint8_t*>(data)[index]);
    };
  }

 private:
  kernels::Encoding encoding_;
  float scale_;
};

}  // namespace

std::optional<Choice> select_detection(const Site& site) {
  const auto* layer = site.layer().as<DetectionPostProcess>();
  if (layer == nullptr) return std::nullopt;
  for (size_t i = 0; i < site.input_count(); ++i) {
    const TensorType& type = site.input(i);
    const bool is_bytes = is_quantized(type.dtype) && size_of(type.dtype) == 1 && !type.channels;
    if (type.dtype != DType::kFloat32 && !is_bytes) return decline("no kernel for ", type, " input");
  }
  for (size_t i = 0; i < site.output_count(); ++i) {
    if (site.output(i).dtype != DType::kFloat32) return decline("no kernel for ", site.output(i), " output");
  }

  const int64_t anchors = site.input(1).shape[1];
  const int64_t columns = site.input(1).shape[2];
  const Detector detector(*layer, anchors);
  const std::array decoders = {Decoder(site.input(0)), Decoder(site.input(1)), Decoder(site.input(2))};
  const auto best_of_rows = site.kernels<kernels::ScoreKernels>().best_of_rows;
  const auto kernel = [=](const KernelContext& context) {
    auto* best = context.scratch<float>();
    best_of_rows(context.input(1), decoders[1].format(), anchors, columns, best);
    for (int64_t anchor = 0; anchor < anchors; ++anchor) best[anchor] = decoders[1].real(best[anchor]);
    const auto input = [&](size_t index) { return decoders[index].over(context.input(index)); };
    const auto output = [&](size_t index) { return context.output<float>(index); };
    detector.run({input(0), input(1), input(2), output(0), output(1), output(2), output(3)}, best,
                 context.scratch() + anchors * sizeof(float));
  };
  return run(kernel, anchors * sizeof(float) + detector.scratch_bytes());
}

}  // namespace nnshim::cpu
