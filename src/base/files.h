#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace kiln {

using Bytes = std::span<const std::byte>;

inline Bytes AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A whole file, mapped for reading.
class MappedFile {
 public:
  /// Throws an `Error` that names the path.
  static std::shared_ptr<const MappedFile> Open(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }
  /// Stops counting `part` as resident. Reading it again is safe, only slower.
  void Evict(Bytes part) const;

 private:
  explicit MappedFile(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

/// Somewhere to write bytes, in any order. Gaps read as zeros.
class ByteSink {
 public:
  virtual ~ByteSink() = default;
  virtual void WriteAt(uint64_t offset, Bytes bytes) = 0;
};

/// A file that appears whole, at `Commit`, or not at all. A process that has an older file of that
/// name mapped keeps seeing the older one.
class AtomicFile final : public ByteSink {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile() override;

  void WriteAt(uint64_t offset, Bytes bytes) override;
  void Commit();

 private:
  [[noreturn]] void FailToWrite() const;

  std::string path_;
  std::string temporary_path_;
  bool has_name_ = false;
  int descriptor_ = -1;
};

/// A growing block of memory that starts on a page.
class MemorySink final : public ByteSink {
 public:
  MemorySink() = default;
  MemorySink(const MemorySink&) = delete;
  MemorySink& operator=(const MemorySink&) = delete;
  ~MemorySink() override;

  void WriteAt(uint64_t offset, Bytes bytes) override;
  Bytes bytes() const { return {data_, size_}; }

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

/// Writes a whole file through an `AtomicFile`.
void WriteFile(const std::string& path, Bytes bytes);

}  // namespace kiln
