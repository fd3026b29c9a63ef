#include "reduce/names.h"

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>
#include <absl/types/span.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory_resource>
#include <mutex>
#include <utility>

namespace kerneq::reduce {

struct Names::Key {
  const std::int64_t* words = nullptr;
  std::uint32_t hash = 0;
  std::uint8_t size = 0;
  std::uint8_t depth = 0;  ///< above 0, the words name the parts of a longer sequence

  bool operator==(const Key& other) const {
    return hash == other.hash && size == other.size && depth == other.depth &&
           std::equal(words, words + size, other.words);
  }
  template <class Hash>
  friend Hash AbslHashValue(Hash state, const Key& key) {
    return Hash::combine(std::move(state), key.hash);
  }
};

/// In shards, so that threads seldom wait for each other.
struct Names::Table {
  struct Shard {
    std::mutex mutex;
    std::pmr::monotonic_buffer_resource arena;
    absl::flat_hash_set<Key> keys;
  };

  /// The equal key whose words the table owns.
  Key kept(Key key) {
    Shard& shard = shards[key.hash % shards.size()];
    const std::scoped_lock lock(shard.mutex);
    if (const auto found = shard.keys.find(key); found != shard.keys.end()) return *found;
    auto* place =
        std::pmr::polymorphic_allocator<std::int64_t>(&shard.arena).allocate(std::max<std::size_t>(key.size, 1));
    std::copy_n(std::exchange(key.words, place), key.size, place);
    shard.keys.insert(key);
    return key;
  }

  std::array<Shard, 64> shards;
};

namespace {

constexpr std::size_t kRecentKeys = 4096;
constexpr std::size_t kPart = 64;

}  // namespace

Names::Names() : table_(std::make_shared<Table>()), recent_(kRecentKeys) {}

Names::Names(Names* shared) : table_(shared->table_), recent_(kRecentKeys) {}

Names::~Names() = default;

Name Names::of(std::span<const std::int64_t> words) { return of(words, 0); }

Name Names::of(std::span<const std::int64_t> words, std::uint8_t depth) {
  // Long keys mostly differ in a few words, so naming their parts keeps the table small.
  if (words.size() > kPart) {
    std::vector<Name> parts;
    for (std::size_t at = 0; at < words.size(); at += kPart)
      parts.push_back(of(words.subspan(at, std::min(kPart, words.size() - at)), depth));
    return of(parts, depth + 1);
  }
  const auto hash = static_cast<std::uint32_t>(absl::HashOf(absl::MakeConstSpan(words)));
  const Key key{words.data(), hash, static_cast<std::uint8_t>(words.size()), depth};
  Key& recent = recent_[hash % kRecentKeys];
  if (recent.words == nullptr || recent != key) recent = table_->kept(key);
  return std::bit_cast<Name>(recent.words);
}

}  // namespace kerneq::reduce
