#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/text.h"

namespace kiln {
namespace {

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

Bytes MapWhole(int descriptor) {
  struct stat status{};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) Fail("{}", std::strerror(errno));
  if (!S_ISREG(status.st_mode)) {
    Fail("expected a file, found {}", S_ISDIR(status.st_mode) ? "a folder" : "a device or pipe");
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) Fail("{}", std::strerror(errno));
  return {static_cast<const std::byte*>(data), size};
}

}  // namespace

std::shared_ptr<const MappedFile> MappedFile::Open(const std::string& path) {
  // O_NONBLOCK keeps a pipe from hanging the open.
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  const auto close_it = [](const int* d) { close(*d); };
  const std::unique_ptr<int, decltype(close_it)> closer(&descriptor, close_it);
  const Bytes bytes = WithContext([&] { return fmt::format("{}: cannot read", path); },
                                  [&] { return MapWhole(descriptor); });
  return std::shared_ptr<const MappedFile>(new MappedFile(bytes));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::Evict(Bytes part) const {
  if (part.empty()) return;
  const size_t into_page = static_cast<size_t>(part.data() - bytes_.data()) % getpagesize();
  madvise(const_cast<std::byte*>(part.data()) - into_page, part.size() + into_page, MADV_DONTNEED);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  struct stat status{};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    Fail("{}: cannot write: it is {}", path_,
         S_ISDIR(status.st_mode) ? "a folder" : "no plain file");
  }
  static std::atomic<int> serial = 0;
  temporary_path_ = fmt::format("{}.kiln-{}-{}.tmp", FolderOf(path_), getpid(), serial++);
  // A file with no name leaves nothing behind even if we are killed. Naming it takes /proc.
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = open(FolderOf(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  }
  if (descriptor_ >= 0) return;
  descriptor_ = open(temporary_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ < 0) FailToWrite();
  has_name_ = true;
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (has_name_) unlink(temporary_path_.c_str());
}

void AtomicFile::FailToWrite() const { Fail("{}: cannot write: {}", path_, std::strerror(errno)); }

void AtomicFile::WriteAt(uint64_t offset, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) FailToWrite();
    offset += written;
    bytes = bytes.subspan(written);
  }
}

void AtomicFile::Commit() {
  if (!has_name_) {
    const std::string link = fmt::format("/proc/self/fd/{}", descriptor_);
    if (linkat(AT_FDCWD, link.c_str(), AT_FDCWD, temporary_path_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      FailToWrite();
    }
    has_name_ = true;
  }
  // Network file systems report a full disk only at the close.
  if (close(std::exchange(descriptor_, -1)) != 0) FailToWrite();
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) FailToWrite();
  has_name_ = false;
}

MemorySink::~MemorySink() {
  if (data_ != nullptr) munmap(data_, capacity_);
}

void MemorySink::WriteAt(uint64_t offset, Bytes bytes) {
  if (bytes.empty()) return;
  const size_t end = offset + bytes.size();
  if (end > capacity_) {
    // Remapping grows the block without a copy, so the weights are never held twice.
    const size_t capacity = RoundUp(end + end / 8, size_t{1} << 16);
    void* data = data_ != nullptr ? mremap(data_, capacity_, capacity, MREMAP_MAYMOVE)
                                  : mmap(nullptr, capacity, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) Fail("out of memory: cannot allocate {}", FormatBytes(capacity));
    data_ = static_cast<std::byte*>(data);
    capacity_ = capacity;
  }
  std::memcpy(data_ + offset, bytes.data(), bytes.size());
  size_ = std::max(size_, end);
}

void WriteFile(const std::string& path, Bytes bytes) {
  AtomicFile file(path);
  file.WriteAt(0, bytes);
  file.Commit();
}

}  // namespace kiln
