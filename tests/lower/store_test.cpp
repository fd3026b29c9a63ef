#include "lower/store.h"

#include <sys/resource.h>

#include <csignal>

#include "lower/cache.h"
#include "lower/fixture.h"

namespace kerneq::lower {
namespace {

class Stores : public Lower {
 protected:
  [[nodiscard]] std::uint64_t bytes_stored() const {
    std::uint64_t bytes = 0;
    for (const auto& file : fs::directory_iterator(Store(options.cache).folder())) bytes += file.file_size();
    return bytes;
  }

  const Variable limit{"KERNEQ_CACHE_SIZE", "1M"};
  const std::string body = std::string(100'000, 'x');
};

TEST_F(Stores, TheLeastRecentlyUsedEntriesGoAndTheUsersFilesStay) {
  const std::string like_an_entry = "cache/" + std::string(32, 'a');
  write(like_an_entry, std::string(2'000'000, 'x'));
  const Store store(options.cache);
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (int i = 0; i < 9; ++i) {
    store.write(std::to_string(i), body);
    last_write_time(store.folder() / std::to_string(i), long_ago + std::chrono::seconds(i));
  }
  EXPECT_EQ(store.read("0"), body);
  for (int i = 9; i < 14; ++i) {
    store.write(std::to_string(i), body);
    EXPECT_LE(bytes_stored(), 1U << 20U);
  }
  for (const char* kept : {"0", "8", "13"}) EXPECT_TRUE(store.read(kept)) << kept;
  for (const char* gone : {"1", "2"}) EXPECT_FALSE(store.read(gone)) << gone;
  EXPECT_EQ(file_size(path(like_an_entry)), 2'000'000);
}

TEST_F(Stores, WritersThatEvictEachOtherGetWholeAnswers) {
  const auto work = [&] {
    for (int i = 0; i < 200; ++i) {
      const std::string key = std::to_string(i % 15);
      EXPECT_TRUE(remembered(options.cache, key, [&] { return body + key; }) == body + key);
    }
  };
  {
    const std::jthread first(work);
    const std::jthread second(work);
  }
  EXPECT_LE(bytes_stored(), (1U << 20U) + 2 * body.size());
}

TEST_F(Stores, AWriteThatFindsNoRoomLeavesNothing) {
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string answer = remembered(options.cache, "key", [&] { return body; });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(answer, body);
  EXPECT_EQ(bytes_stored(), 0);
}

TEST_F(Stores, ALimitThatIsNoSizeIsAnInputError) {
  const Variable wrong("KERNEQ_CACHE_SIZE", "plenty");
  EXPECT_THAT([&] { Store{options.cache}; }, ThrowsMessage<InputError>(HasSubstr("KERNEQ_CACHE_SIZE is \"plenty\"")));
}

}  // namespace
}  // namespace kerneq::lower
