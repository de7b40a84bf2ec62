// Converts the operations that pool or resample the pixels of an image.
#include <cmath>

#include "convert/families.h"
#include "convert/operands.h"
#include "convert/padding.h"

namespace nnshim {
namespace {

// The product is rounded to float32 first, as on Android: 10 * 0.7F is 7 there, and just below 7 in a double.
uint32_t scaled_size(int64_t size, float scale) {
  const float scaled = std::floor(static_cast<float>(size) * scale);
  require(scaled >= 1 && scaled < 0x1p31F, "a scale of ", scale, " takes a size of ", size, " to ", scaled);
  return static_cast<uint32_t>(scaled);
}

}  // namespace

void convert_pool(OperationReader& op, PoolKind kind) {
  const ValueId input = op.tensor();
  const Padding padding(op, 7);
  const Size2d stride = read_size_2d(op, "the stride");
  const Size2d window = read_size_2d(op, "the filter's size");
  const FusedActivation activation = read_fused_activation(op);
  const Layout layout = read_layout(op);

  const Pads pads = padding.resolve(image_dims(op.shape(input), layout), window, stride);
  const Pooling2d layer = {kind, pads, window, stride, Rounding::kFloor, PoolPadding::kExcluded, layout};
  op.set_output(0, fuse(op, op.add(layer, {input}), activation));
}

void convert_resize(OperationReader& op, ResizeMethod method) {
  const ValueId input = op.tensor();
  op.seek(3);
  Resize layer = {.method = method,
                  .layout = read_layout(op),
                  .align_corners = read_option(op),
                  .half_pixel_centers = read_option(op)};
  // TFLite defines the two together for nearest neighbours only.
  const bool may_combine = method == ResizeMethod::kNearest && !op.is_nnapi();
  require(may_combine || !layer.align_corners || !layer.half_pixel_centers,
          "inputs 4 and 5: align_corners and half_pixel_centers cannot both be set");

  op.seek(1);
  const ImageDims image = image_dims(op.shape(input), layer.layout);
  layer.size = is_integer(op.declared_input(1).element().dtype)
                   ? read_size_2d(op, "the output's size")
                   : Size2d{scaled_size(image.width, op.real()), scaled_size(image.height, op.real())};
  finish(op, layer, {input});
}

}  // namespace nnshim
