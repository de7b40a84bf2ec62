// Signatures of the operations that pool or resample the pixels of an image.
#include "nnapi/table/table.h"

namespace nnshim::nnapi::table {
namespace {

void add_pool(Entry entry) {
  const List rest =
      strides() + List{integer("filter_width"), integer("filter_height"), activation(), nchw().trailing(3)};
  entry.form("explicit padding", List{image()} + explicit_padding() + rest, {same_output()});
  entry.form("implicit padding", List{image(), padding()} + rest, {same_output()});
}

void add_resize(Entry entry, const Spec& layout) {
  const List options = {layout, flag("align_corners").trailing(4), flag("half_pixel_centers").trailing(4)};
  entry.form("by size", List{image(), integer("width"), integer("height")} + options, {same_output()});
  entry.form("by scale", List{image(), real("width_scale").since(3), real("height_scale")} + options, {same_output()});
}

}  // namespace

void add_image(Table& table) {
  const Takes reals = Takes(kFloat | kQuant8).beyond(kReal);
  add_pool(table.add(Op::kAveragePool2d, "AVERAGE_POOL_2D", 1, reals));
  add_pool(table.add(Op::kMaxPool2d, "MAX_POOL_2D", 1, reals));
  add_pool(table.add(Op::kL2Pool2d, "L2_POOL_2D", 1, Takes(kFloat).beyond(kReal)));
  add_resize(table.add(Op::kResizeBilinear, "RESIZE_BILINEAR", 1, Takes(kFloat | kI8).since(3, kU8).beyond(kReal)),
             nchw().trailing(3));
  add_resize(table.add(Op::kResizeNearestNeighbor, "RESIZE_NEAREST_NEIGHBOR", 3, reals.beyond(kNumber)), nchw());
}

}  // namespace nnshim::nnapi::table
