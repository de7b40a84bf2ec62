#include "armnn/flat.h"

#include <memory>

#include "base/math.h"

namespace nnshim::armnn {
namespace {

using flatbuffers::FieldIndexToOffset;
using flatbuffers::uoffset_t;

// Where weights start in the files that we write.
constexpr size_t kDataAlignment = 16;
// A table and the offset to it take up at least this much of a file.
constexpr size_t kLeastTableBytes = 8;

void check(bool sound, const char* name) { require(sound, name, " is damaged, or the file is cut short"); }

Bytes within_limit(const Bytes& bytes) {
  if (bytes.size() > kMaxFileBytes) fail(ErrorKind::kLimit, "a .armnn file must be smaller than 2 GiB");
  return bytes.aligned_to(alignof(int64_t));
}

const uint8_t* start_of(const Bytes& bytes) { return bytes.as<uint8_t>().data(); }

}  // namespace

Source::Source(const Bytes& bytes)
    : bytes_(within_limit(bytes)),
      verifier_(start_of(bytes_), bytes_.size(), /*max_depth=*/1, /*max_tables=*/UINT32_MAX),
      budget_(4 * bytes_.size()) {}

void Source::spend(size_t bytes) {
  if (bytes > budget_) fail(ErrorKind::kLimit, "the file unfolds to more than four times its size");
  budget_ -= bytes;
}

Table::Table(Source& source, const uint8_t* offset, const char* name) : source_(&source) {
  const uoffset_t distance = source.verifier_.VerifyOffset(offset - start_of(source.bytes_));
  check(distance != 0 && source.verifier_.VerifyTableStart(offset + distance), name);
  source.verifier_.EndTable();
  source.spend(kLeastTableBytes);
  table_ = reinterpret_cast<const flatbuffers::Table*>(offset + distance);
}

Table Table::root(Source& source) { return {source, start_of(source.bytes_), "the root table"}; }

const uint8_t* Table::locate(Field field, size_t size, size_t alignment) const {
  const flatbuffers::voffset_t offset = table_->GetOptionalFieldOffset(FieldIndexToOffset(field.slot));
  if (offset == 0) return nullptr;
  const auto* start = reinterpret_cast<const uint8_t*>(table_);
  check(source_->verifier_.VerifyFieldStruct(start, offset, size, alignment), field.name);
  return start + offset;
}

Table Table::child(Field field) const {
  const uint8_t* offset = locate(field, sizeof(uoffset_t), alignof(uoffset_t));
  require(offset != nullptr, field.name, " is missing");
  return {*source_, offset, field.name};
}

std::span<const uint8_t> Table::elements(Field field, size_t element_size) const {
  const uint8_t* offset = locate(field, sizeof(uoffset_t), alignof(uoffset_t));
  if (offset == nullptr) return {};
  const uint8_t* start = start_of(source_->bytes_);
  const uoffset_t distance = source_->verifier_.VerifyOffset(offset - start);
  size_t end = 0;
  check(distance != 0 && source_->verifier_.VerifyVectorOrString(offset + distance, element_size, &end), field.name);
  return {offset + distance + sizeof(uoffset_t), start + end};
}

std::vector<Table> Table::children(Field field) const {
  const std::span<const uint8_t> offsets = elements(field, sizeof(uoffset_t));
  std::vector<Table> tables;
  tables.reserve(offsets.size() / sizeof(uoffset_t));
  for (size_t at = 0; at < offsets.size(); at += sizeof(uoffset_t)) {
    tables.push_back({*source_, &offsets[at], field.name});
  }
  return tables;
}

std::string_view Table::text(Field field) const {
  const std::span<const char> characters = list<char>(field);
  return {characters.data(), characters.size()};
}

Bytes Table::data(Field field, size_t element_size) const {
  const std::span<const uint8_t> bytes = elements(field, element_size);
  return {bytes.empty() ? start_of(source_->bytes_) : bytes.data(), bytes.size(), source_->bytes_.owner()};
}

void FlatBuilder::check_room(size_t bytes) const {
  constexpr size_t kOneTable = 1024;
  if (builder_.GetSize() + tail_bytes_ + bytes + kOneTable > kMaxFileBytes) {
    fail(ErrorKind::kLimit, "the graph does not fit the 2 GiB that a .armnn file can hold");
  }
}

Ref FlatBuilder::table(std::span<const Cell> cells) {
  check_room(0);
  const uoffset_t start = builder_.StartTable();
  for (const Cell& cell : cells) {
    const flatbuffers::voffset_t field = FieldIndexToOffset(cell.slot);
    const uint32_t word = cell.words[0];
    switch (cell.kind) {
      case Cell::Kind::kByte: builder_.AddElement(field, static_cast<uint8_t>(word)); break;
      case Cell::Kind::kWord: builder_.AddElement(field, word); break;
      case Cell::Kind::kConnection: builder_.AddStruct(field, &cell.words); break;
      case Cell::Kind::kRef: builder_.AddOffset(field, Ref(word)); break;
      case Cell::Kind::kTail:
        // The builder works from back to front, so its size is how far this field lies from the tail.
        builder_.Align(sizeof(uoffset_t));
        builder_.AddElement<uoffset_t>(field, builder_.GetSize() + sizeof(uoffset_t) + word);
        break;
    }
  }
  return {builder_.EndTable(start)};
}

Ref FlatBuilder::text(std::string_view text) {
  check_room(text.size());
  return builder_.CreateString(text.data(), text.size()).Union();
}

Ref FlatBuilder::list(std::span<const Ref> refs) {
  check_room(refs.size_bytes());
  return builder_.CreateVector(refs.data(), refs.size()).Union();
}

Ref FlatBuilder::words(const void* values, size_t count) {
  check_room(count * sizeof(uint32_t));
  uint32_t* room = nullptr;
  const Ref vector = builder_.CreateUninitializedVector(count, &room).Union();
  if (count > 0) std::memcpy(room, values, count * sizeof(uint32_t));
  return vector;
}

TailRef FlatBuilder::data(const Bytes& bytes, size_t element_size) {
  check_room(bytes.size());
  const size_t start = round_up(tail_bytes_ + sizeof(uoffset_t), kDataAlignment);
  tail_bytes_ = start + bytes.size();
  tail_.push_back(bytes);
  lengths_.push_back(bytes.size() / element_size);
  return {static_cast<uint32_t>(start - sizeof(uoffset_t))};
}

std::vector<Bytes> FlatBuilder::finish(Ref root, const char* identifier) {
  builder_.Align(kDataAlignment);
  builder_.Finish(root, identifier);
  const auto head = std::make_shared<flatbuffers::DetachedBuffer>(builder_.Release());
  std::vector<Bytes> pieces = {{head->data(), head->size(), head}};

  // Before each vector come zeros up to the alignment, and then its length.
  using Preamble = std::array<uint32_t, kDataAlignment / sizeof(uint32_t) + 1>;
  const auto preambles = std::make_shared<std::vector<Preamble>>(tail_.size());
  size_t end = 0;
  for (size_t i = 0; i < tail_.size(); ++i) {
    Preamble& preamble = (*preambles)[i];
    preamble.back() = lengths_[i];
    const size_t gap = round_up(end + sizeof(uoffset_t), kDataAlignment) - end;
    pieces.push_back(Bytes(&preamble, sizeof preamble, preambles).slice(sizeof preamble - gap, gap));
    pieces.push_back(tail_[i]);
    end += gap + tail_[i].size();
  }
  return pieces;
}

Bytes join(std::span<const Bytes> pieces) {
  size_t size = 0;
  for (const Bytes& piece : pieces) size += piece.size();
  const Buffer whole(size);
  std::byte* next = whole.data();
  for (const Bytes& piece : pieces) next = std::copy_n(piece.data(), piece.size(), next);
  return whole.bytes();
}

}  // namespace nnshim::armnn
