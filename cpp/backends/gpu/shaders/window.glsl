// Positions in an image or a volume, as x, y, z and batch.

ivec4 position_of(int pixel, ivec3 size) {
  const int row = pixel / size.x, plane = row / size.y;
  return ivec4(pixel % size.x, row % size.y, plane % size.z, plane / size.z);
}

int pixel_at(ivec4 at, ivec3 size) { return ((at.w * size.z + at.z) * size.y + at.y) * size.x + at.x; }

bool is_within(int index, int size) { return uint(index) < uint(size); }

// A linear layer's real result, from its sum of unscaled products.
vec4 scale_and_bias(int quad, vec4 sum) {
  return sum * table_floats(quad * kChannelEntries + kScaleEntry) + table_floats(quad * kChannelEntries + kBiasEntry);
}
