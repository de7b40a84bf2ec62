#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace nnshim {

// Read-only memory and a share in whatever keeps it alive: a Buffer, a client's mapping, a Python object.
class Bytes {
 public:
  Bytes() = default;
  // With no owner, the caller keeps the memory alive.
  Bytes(const void* data, size_t size, std::shared_ptr<const void> owner = nullptr)
      : data_(static_cast<const std::byte*>(data)), size_(size), owner_(std::move(owner)) {}

  static Bytes copy_of(const void* data, size_t size);
  static Bytes copy_of(const auto& values) { return copy_of(values.data(), values.size() * sizeof *values.data()); }

  const std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  template <class T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(data_), size_ / sizeof(T)};
  }

  Bytes slice(size_t offset, size_t size) const { return {data_ + offset, size, owner_}; }
  // These bytes if they start at a multiple of `alignment`, else a copy that does.
  Bytes aligned_to(size_t alignment) const;

 private:
  const std::byte* data_ = nullptr;
  size_t size_ = 0;
  std::shared_ptr<const void> owner_;
};

// Writable, uninitialised memory. Large buffers sit on huge pages, which are eight times quicker to touch.
class Buffer {
 public:
  static constexpr size_t kAlignment = 64;
  // A kernel may read, but not use, this many bytes past the end of any Buffer.
  static constexpr size_t kSlack = 64;

  Buffer() = default;
  explicit Buffer(size_t size);

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }
  size_t size() const { return size_; }
  Bytes bytes() const { return {memory_.get(), size_, memory_}; }

 private:
  std::shared_ptr<void> memory_;
  size_t size_ = 0;
};

// Asks for huge pages under memory that has not been touched yet, if it is large enough for them.
void prefer_huge_pages(void* memory, size_t size);

// std::vector::reserve(), for a table with an entry for each layer. Page faults cost more than filling a long one.
template <class T>
void reserve_table(std::vector<T>& table, size_t entries) {
  table.reserve(entries);
  prefer_huge_pages(table.data(), table.capacity() * sizeof(T));
}

}  // namespace nnshim
