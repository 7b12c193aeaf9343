#pragma once

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

namespace kiln {

/// What plug-ins register for the life of the process. As a global it is ready before any static
/// initialiser and outlasts every destructor. It has no lock that a child of `fork` could inherit.
template <typename T>
class GrowOnlyList {
 public:
  void Add(T item) {
    auto* link = new Link{std::move(item), newest_.load()};
    while (!newest_.compare_exchange_weak(link->older, link)) {
    }
  }

  bool empty() const { return newest_.load() == nullptr; }

  /// Null if nothing matches.
  template <typename Matches>
  const T* FindOldest(Matches matches) const {
    const T* found = nullptr;
    for (const Link* link = newest_; link != nullptr; link = link->older) {
      if (matches(link->item)) found = &link->item;
    }
    return found;
  }

  /// The oldest first.
  std::vector<const T*> Items() const {
    std::vector<const T*> items;
    for (const Link* link = newest_; link != nullptr; link = link->older)
      items.push_back(&link->item);
    std::ranges::reverse(items);
    return items;
  }

 private:
  struct Link {
    T item;
    const Link* older;
  };
  std::atomic<const Link*> newest_ = nullptr;
};

}  // namespace kiln
