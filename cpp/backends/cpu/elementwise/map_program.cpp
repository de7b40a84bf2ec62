#include "backends/cpu/elementwise/map_program.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/parallel.h"
#include "base/math.h"
#include "kernels/moves.h"

namespace nnshim::cpu {
namespace {

using Slot = MapProgram::Slot;

struct Input {
  Slot slot = 0;
  int64_t element_size = 0;
  Shape strides;  // in bytes, along the merged axes
  bool is_spread = false;
  size_t scratch = 0;
};

struct Instruction {
  kernels::MapKernel kernel = nullptr;
  kernels::MapParams params;
  std::array<Slot, 3> arguments = {};
  Slot slot = 0;
  size_t scratch = 0;
  Bytes table;
};

// Each axis's step in bytes, once `shape` is broadcast to `rank`.
Shape broadcast_strides(const Shape& shape, int rank, int64_t element_size) {
  Shape strides = shape.strides();
  for (int axis = 0; axis < shape.rank(); ++axis) strides[axis] *= shape[axis] == 1 ? 0 : element_size;
  while (strides.rank() < rank) strides.insert(0, 0);
  return strides;
}

// Joins neighbouring axes wherever every input allows it, and leaves at least two: the rows and the columns.
Shape merge_axes(Shape shape, std::vector<Input>& inputs) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const bool joins = axis + 1 < shape.rank() && std::all_of(inputs.begin(), inputs.end(), [&](const Input& input) {
                         return input.strides[axis] == input.strides[axis + 1] * shape[axis + 1];
                       });
    if (!joins && shape[axis] != 1) continue;
    if (joins) shape[axis + 1] *= shape[axis];
    shape.erase(axis);
    for (Input& input : inputs) input.strides.erase(axis);
  }
  while (shape.rank() < 2) {
    shape.insert(0, 1);
    for (Input& input : inputs) input.strides.insert(0, 0);
  }
  return shape;
}

// A tile is some whole rows, or a part of one.
struct TiledMap {
  const kernels::MoveKernels* moves = nullptr;
  std::vector<Input> inputs;
  std::vector<Instruction> instructions;
  Shape shape;
  Shape tiles;  // along each axis
  int64_t tile_rows = 1;
  int64_t tile_columns = 1;
  int64_t output_size = 0;
  int64_t bytes_touched = 0;

  int row_axis() const { return shape.rank() - 2; }

  void cut(int64_t tile_elements) {
    constexpr int64_t kAlignedRows = 16;
    tile_columns = std::clamp<int64_t>(shape.innermost(), 1, tile_elements);
    tile_rows = tile_elements / tile_columns;
    if (tile_rows > kAlignedRows) tile_rows -= tile_rows % kAlignedRows;
    tile_rows = std::clamp<int64_t>(shape[row_axis()], 1, tile_rows);
    tiles = shape;
    tiles[row_axis()] = ceil_div(shape[row_axis()], tile_rows);
    tiles[row_axis() + 1] = ceil_div(shape.innermost(), tile_columns);
  }

  void spread(const Input& input, const std::byte* from, std::byte* to, int64_t rows) const {
    const int64_t row_stride = input.strides[row_axis()];
    const auto row_bytes = static_cast<size_t>(tile_columns * input.element_size);
    // What does not change from row to row fills a whole tile, to serve the tiles that follow too.
    const auto count = static_cast<size_t>(row_stride == 0 ? tile_rows : rows);
    const kernels::RowMove move = {from, row_stride, to, static_cast<ptrdiff_t>(row_bytes), count, row_bytes};
    if (input.strides.innermost() != 0) {
      moves->copy(move);
    } else {
      moves->repeat(row_stride == 0 ? kernels::RowMove{from, 0, to, 0, 1, count * row_bytes} : move,
                    input.element_size);
    }
  }

  void run_tiles(const KernelContext& context, int64_t begin, int64_t end, std::byte* scratch) const {
    // The lists are long and mostly unused, so they are not cleared.
    std::array<const void*, MapProgram::kMaxSlots> slots;             // NOLINT(*-member-init)
    std::array<const std::byte*, MapProgram::kMaxSlots> spread_from;  // NOLINT(*-member-init)
    std::array<int64_t, kMaxRank> at = {};
    const int rank = shape.rank();
    for (int64_t axis = rank - 1, rest = begin; rest > 0; rest /= tiles[axis--]) at[axis] = rest % tiles[axis];
    int64_t& row = at[rank - 2] *= tile_rows;
    int64_t& column = at[rank - 1] *= tile_columns;

    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t rows = std::min(tile_rows, shape[rank - 2] - row);
      const int64_t count = rows * std::min(tile_columns, shape[rank - 1] - column);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Input& input = inputs[i];
        const std::byte* from = context.input(i);
        for (int axis = 0; axis < rank; ++axis) from += at[axis] * input.strides[axis];
        slots[input.slot] = input.is_spread ? scratch + input.scratch : from;
        if (input.is_spread && (tile == begin || spread_from[i] != from))
          spread(input, from, scratch + input.scratch, rows);
        spread_from[i] = from;
      }
      int64_t offset = 0;
      for (int axis = 0; axis < rank; ++axis) offset = offset * shape[axis] + at[axis];
      for (const Instruction& instruction : instructions) {
        const auto& [x, y, z] = instruction.arguments;
        const std::array arguments = {slots[x], slots[y], slots[z]};
        std::byte* result = &instruction == &instructions.back() ? context.output() + offset * output_size
                                                                 : scratch + instruction.scratch;
        instruction.kernel(instruction.params, arguments.data(), result, count);
        slots[instruction.slot] = result;
      }
      column += tile_columns;
      if (column < shape[rank - 1]) continue;
      column = 0;
      row += tile_rows;
      if (row < shape[rank - 2]) continue;
      row = 0;
      for (int axis = rank - 3; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
    }
  }

  void operator()(const KernelContext& context) const {
    for_ranges(context.team(), tiles.elements(), bytes_touched, [&](int64_t begin, int64_t end, int thread) {
      run_tiles(context, begin, end, context.scratch(thread));
    });
  }
};

// Gives each spread input and each intermediate result a tile of scratch memory, and returns how much that takes.
size_t place_tiles(TiledMap& map, std::span<const Slot> last_reader, size_t tile_bytes) {
  size_t used = 0;
  const auto fresh = [&] { return std::exchange(used, used + tile_bytes); };
  const int64_t columns = map.shape.innermost();
  for (Input& input : map.inputs) {
    const bool has_rows = columns == 1 || input.strides.innermost() != 0;
    input.is_spread = !has_rows || (map.tile_rows > 1 && input.strides[map.row_axis()] == 0);
    if (input.is_spread) input.scratch = fresh();
  }
  std::vector<size_t> free;
  for (size_t i = 0; i + 1 < map.instructions.size(); ++i) {
    Instruction& instruction = map.instructions[i];
    if (free.empty()) free.push_back(fresh());
    instruction.scratch = free.back();
    free.pop_back();
    for (size_t earlier = 0; earlier < i; ++earlier) {
      const Instruction& source = map.instructions[earlier];
      if (last_reader[source.slot] == instruction.slot) free.push_back(source.scratch);
    }
  }
  return used;
}

}  // namespace

Slot MapProgram::add(Definition definition) {
  require(slots_.size() < kMaxSlots, "an element-wise program is too long");
  slots_.push_back(std::move(definition));
  return static_cast<Slot>(slots_.size() - 1);
}

Slot MapProgram::input(BufferId buffer, const TensorType& type) {
  return add({.element_size = size_of(type.dtype), .buffer = buffer, .shape = type.shape});
}

Slot MapProgram::apply(kernels::MapKernel kernel, const kernels::MapParams& params,
                       std::initializer_list<Slot> arguments, size_t element_size, Bytes table) {
  return add({.element_size = element_size,
              .kernel = kernel,
              .params = params,
              .arguments = arguments,
              .table = std::move(table)});
}

void MapProgram::finish(Slot result, Step& step) const {
  constexpr Slot kUnread = -1;
  std::vector<Slot> last_reader(result + 1, kUnread);
  last_reader[result] = result;
  for (Slot slot = result; slot >= 0; --slot) {
    if (last_reader[slot] == kUnread) continue;
    for (const Slot argument : slots_[slot].arguments) last_reader[argument] = std::max(last_reader[argument], slot);
  }

  TiledMap map;
  map.moves = &kernels::family<kernels::MoveKernels>(isa_);
  map.output_size = static_cast<int64_t>(slots_[result].element_size);
  step.inputs.clear();
  int64_t widest = 1;
  for (Slot slot = 0; slot <= result; ++slot) {
    if (last_reader[slot] == kUnread) continue;
    const Definition& defined = slots_[slot];
    const auto size = static_cast<int64_t>(defined.element_size);
    widest = std::max(widest, size);
    // Narrow elements take about as long as wide ones.
    map.bytes_touched += shape_.elements() * std::max<int64_t>(size, 2);
    if (defined.kernel == nullptr) {
      step.inputs.push_back(defined.buffer);
      map.inputs.push_back({slot, size, broadcast_strides(defined.shape, shape_.rank(), size)});
    } else {
      std::array<Slot, 3> arguments = {};
      arguments.fill(defined.arguments[0]);
      std::copy(defined.arguments.begin(), defined.arguments.end(), arguments.begin());
      map.instructions.push_back({defined.kernel, defined.params, arguments, slot, 0, defined.table});
    }
  }
  map.shape = merge_axes(shape_, map.inputs);
  const int64_t tile_bytes = map.instructions.size() == 1 ? 8192 : 4096;
  map.cut(tile_bytes / widest);
  step.scratch_bytes = place_tiles(map, last_reader, round_up(map.tile_rows * map.tile_columns * widest, 64));
  step.kernel = std::move(map);
}

}  // namespace nnshim::cpu
