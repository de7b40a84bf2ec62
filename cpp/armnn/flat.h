// FlatBuffers tables without generated code: checked reading, and writing that leaves weights where they are.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace nnshim::armnn {

static_assert(std::endian::native == std::endian::little, "vectors and weights are used as the file holds them");

inline constexpr size_t kMaxFileBytes = INT32_MAX - 1;

// A field's position in its table, and its name for messages.
struct Field {
  int slot;
  const char* name;
};

// The schema's one struct: an output of a layer.
struct Connection {
  uint32_t layer = 0;
  uint32_t slot = 0;
};

// Offsets may point at the same thing many times over, so reading draws on a budget that keeps its cost linear.
class Source {
 public:
  explicit Source(const Bytes& bytes);
  void spend(size_t bytes);

 private:
  friend class Table;

  Bytes bytes_;
  flatbuffers::Verifier verifier_;
  size_t budget_;
};

// Every access is verified as it is made, and throws with the field's name.
class Table {
 public:
  static Table root(Source& source);

  // A scalar, an enum or a Connection.
  template <class T>
  T get(Field field, T fallback = {}) const {
    const uint8_t* at = locate(field, sizeof(T), alignof(T));
    if (at == nullptr) return fallback;
    if constexpr (std::is_same_v<T, bool>) return *at != 0;
    std::memcpy(&fallback, at, sizeof(T));
    return fallback;
  }

  bool has(Field field) const { return table_->CheckField(flatbuffers::FieldIndexToOffset(field.slot)); }
  Table child(Field field) const;

  // A vector that is left out is empty.
  std::vector<Table> children(Field field) const;
  std::string_view text(Field field) const;
  template <class T>
  std::span<const T> list(Field field) const {
    const std::span<const uint8_t> bytes = elements(field, sizeof(T));
    source_->spend(bytes.size());
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  // A share in the file's own memory.
  Bytes data(Field field, size_t element_size) const;

  const void* address() const { return table_; }

 private:
  Table(Source& source, const uint8_t* offset, const char* name);

  const uint8_t* locate(Field field, size_t size, size_t alignment) const;
  std::span<const uint8_t> elements(Field field, size_t element_size) const;

  Source* source_;
  const flatbuffers::Table* table_;
};

// A string, vector or table that has been written.
using Ref = flatbuffers::Offset<void>;

// A vector that follows the FlatBuffer proper, by its distance from the end of that.
struct TailRef {
  uint32_t position = 0;
};

// A field with its value. A null Ref leaves the field out.
struct Cell {
  enum class Kind : uint8_t { kByte, kWord, kConnection, kRef, kTail };

  Cell(Field field, Ref ref) : slot(field.slot), kind(Kind::kRef), words{ref.o} {}
  Cell(Field field, TailRef ref) : slot(field.slot), kind(Kind::kTail), words{ref.position} {}
  Cell(Field field, Connection from) : slot(field.slot), kind(Kind::kConnection), words{from.layer, from.slot} {}
  template <class T>
  Cell(Field field, T scalar) : slot(field.slot), kind(sizeof(T) == 1 ? Kind::kByte : Kind::kWord) {
    static_assert(std::is_scalar_v<T> && (sizeof(T) == 1 || sizeof(T) == 4));
    std::memcpy(words.data(), &scalar, sizeof(T));
  }

  int slot;
  Kind kind;
  std::array<uint32_t, 2> words{};
};

class FlatBuilder {
 public:
  explicit FlatBuilder(size_t expected_bytes = 1024) : builder_(expected_bytes) {}

  Ref table(std::span<const Cell> cells);
  Ref table(std::initializer_list<Cell> cells) { return table({cells.begin(), cells.size()}); }
  Ref text(std::string_view text);
  Ref list(std::span<const Ref> refs);
  Ref list(std::span<const uint32_t> values) { return words(values.data(), values.size()); }
  Ref list(std::span<const int32_t> values) { return words(values.data(), values.size()); }
  Ref list(std::span<const float> values) { return words(values.data(), values.size()); }
  // The data is not copied: it becomes one of the pieces.
  TailRef data(const Bytes& bytes, size_t element_size);

  // The file is these pieces, one after another.
  std::vector<Bytes> finish(Ref root, const char* identifier);

 private:
  Ref words(const void* values, size_t count);
  void check_room(size_t bytes) const;

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Bytes> tail_;
  std::vector<uint32_t> lengths_;  // of each vector in tail_
  size_t tail_bytes_ = 0;
};

Bytes join(std::span<const Bytes> pieces);

}  // namespace nnshim::armnn
