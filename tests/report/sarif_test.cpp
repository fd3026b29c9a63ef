#include "report/sarif.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/words.h"

namespace kerneq {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::HasSubstr;

/// Works in a folder of a new repository, which has a check file and a source.
class Sarif : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "kerneq-sarif-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    top_ = name;
    write("repo/.git/HEAD", "");
    write("repo/checks/a.toml", "");
    write("repo/checks/k.cu", "first\nsecond\nthird\n");
    fs::current_path(top_ / "repo/checks");
  }

  void TearDown() override {
    fs::current_path(before_);
    fs::remove_all(top_);
  }

  std::string write(const fs::path& file, const std::string& text) {
    fs::create_directories((top_ / file).parent_path());
    std::ofstream(top_ / file) << text;
    return top_ / file;
  }

  template <class Result>
  static json results(const Result& result, const Location& origin = {"a.toml", 7}, const Shape& shape = {}) {
    return json::parse(report::to_sarif({{to_json({.shape = shape}, result)}}, origin))["runs"][0]["results"];
  }

  static Report race(const Location& first, const Location& second = {"k.cu", 3}) {
    return {.verdict = Unsafe{.accesses = {{"write", {}, {}, "fast", first}, {"read", {1, 0, 0}, {}, "fast", second}}}};
  }

  static std::string place(const json& location) {
    const json& physical = location.at("physicalLocation");
    return Location{physical["artifactLocation"]["uri"], physical["region"]["startLine"]}.str();
  }

  static std::string primary(const json& results) { return place(results.at(0).at("locations").at(0)); }

  fs::path before_ = fs::current_path();
  fs::path top_;
};

TEST_F(Sarif, APassHasNoResult) { EXPECT_EQ(results(Report{.verdict = Safe{}, .warnings = {"a"}}), json::array()); }

TEST_F(Sarif, ARaceIsOnOneAccessAndLinksToTheOther) {
  const json found = results(race({"k.cu", 2}));
  EXPECT_EQ(found[0]["ruleId"], "unsafe/race");
  EXPECT_EQ(found[0]["level"], "error");
  EXPECT_EQ(primary(found), "checks/k.cu:2");
  EXPECT_EQ(place(found[0]["relatedLocations"][0]), "checks/k.cu:3");
  EXPECT_THAT(found[0]["message"]["text"], HasSubstr("[the read by thread 1 of CTA 0, in fast](1)"));
}

TEST_F(Sarif, AUriIsPercentEncoded) {
  EXPECT_EQ(primary(results(race({write("repo/a b/\u00e9#%:?.cu", ""), 1}))), "a%20b/%C3%A9%23%25%3A%3F.cu:1");
}

TEST_F(Sarif, TheRootIsTheRepositoryThatIsWorkedInOrElseThatOfTheCheck) {
  write("repo/module/.git", "");
  const Location inner{write("repo/module/k.cu", ""), 1};
  const Location origin{write("repo/module/a.toml", ""), 1};
  EXPECT_EQ(primary(results(race(inner), origin)), "module/k.cu:1");
  fs::current_path(top_);
  EXPECT_EQ(primary(results(race(inner), origin)), "k.cu:1");
}

TEST_F(Sarif, ALineThatNoPullRequestCouldShowGivesWayToOneThatItCould) {
  const Location outside{write("elsewhere/k.cu", ""), 1};
  EXPECT_EQ(primary(results(race(outside))), "checks/k.cu:3");
  const json found = results(race({write("repo/venv/site-packages/k.py", ""), 1}, {"gone.cu", 4}));
  EXPECT_EQ(primary(found), "checks/a.toml:7");
  EXPECT_THAT(found[0]["message"]["text"], HasSubstr("gone.cu:4"));
}

TEST_F(Sarif, AnAccessInALibraryIsOnTheUsersCallAndHasItsStack) {
  const Location header{write("repo/venv/site-packages/tile.h", ""), 9};
  const Access access{"read", {}, {}, "fast", header, {{"gone.h", 4}, {"k.cu", 2}}};
  const json found = results(Report{.verdict = Unsafe{.accesses = {access}}});
  EXPECT_EQ(primary(found), "checks/k.cu:2");
  const json& frames = found[0].at("stacks")[0].at("frames");
  ASSERT_EQ(frames.size(), 3);
  EXPECT_EQ(place(frames[0]["location"]), "venv/site-packages/tile.h:9");
  EXPECT_EQ(frames[1]["location"]["message"]["text"], "gone.h:4");
}

TEST_F(Sarif, ADivergentBarrierIsTheLineOfTheRaceThatItCauses) {
  Report report = race({"k.cu", 2});
  std::get<Unsafe>(report.verdict).accesses.push_back({"barrier", {}, {}, "fast", {"k.cu", 1}});
  EXPECT_EQ(primary(results(report)), "checks/k.cu:1");
}

TEST_F(Sarif, TheReferenceIsNotBlamedForACellThatTheCandidateLeavesAlone) {
  const json found = results(Report{.verdict = Inequivalent{.reference = {"x", Location{"k.cu", 1}}}});
  EXPECT_EQ(primary(found), "checks/a.toml:7");
  EXPECT_EQ(place(found[0]["relatedLocations"][0]), "checks/k.cu:1");
}

TEST_F(Sarif, AFingerprintFollowsTheTextOfItsLine) {
  const json before = results(race({"k.cu", 2}))[0]["partialFingerprints"];
  write("repo/checks/k.cu", "new\nfirst\n    second\nthird\n");
  EXPECT_EQ(results(race({"k.cu", 3}), {"a.toml", 9}, {{"N", 8}})[0]["partialFingerprints"], before);
  EXPECT_NE(results(race({"k.cu", 2}))[0]["partialFingerprints"], before);
}

TEST_F(Sarif, UnknownIsAWarningOnTheLineOfItsReason) {
  const json found = results(Report{.verdict = Unknown{"k.cu:2: no model of {x}[a](http://b)"}});
  EXPECT_EQ(found[0]["level"], "warning");
  EXPECT_EQ(primary(found), "checks/k.cu:2");
  EXPECT_THAT(found[0]["message"]["text"], HasSubstr("{{x}}[a] (http://b)"));
  EXPECT_EQ(primary(results(Report{.verdict = Unknown{"out of time: 2 s"}})), "checks/a.toml:7");
}

TEST_F(Sarif, AnExceededToleranceIsOnTheLineWithTheLargestShare) {
  const json found = results(Bounds{.outcome = Bounds::Outcome::exceeded,
                                    .excess = Witness{"y"},
                                    .outputs = {{"x", {}, {.lines = {{{"k.cu", 1}, 1}}}},
                                                {"y", {}, {.lines = {{{"k.cu", 3}, 0.75}, {{"k.cu", 2}, 0.25}}}}}});
  EXPECT_EQ(found[0]["ruleId"], "exceeded");
  EXPECT_EQ(primary(found), "checks/k.cu:3");
}

TEST_F(Sarif, EveryKindOfFindingHasItsRule) {
  using enum FaultKind;
  for (const FaultKind kind : {FaultKind::race, out_of_bounds, misaligned, uninitialized, deadlock}) {
    const Bounds bounds{.outcome = Bounds::Outcome::unsafe, .check = {.verdict = Unsafe{.kind = kind}}};
    EXPECT_EQ(results(bounds)[0]["ruleId"], "unsafe/" + std::string(words::name_of(kind)));
  }
  for (const auto kind : {Unstable::Kind::not_finite, Unstable::Kind::narrow_accumulator}) {
    const json found = results(Report{.verdict = Unstable{.kind = kind, .where = Location{"k.cu", 2}}});
    EXPECT_EQ(found[0]["ruleId"], "unstable/" + std::string(words::name_of(kind)));
    EXPECT_EQ(primary(found), "checks/k.cu:2");
  }
  using enum Hazard::Kind;
  for (const Hazard::Kind kind : {overflow, Hazard::Kind::nan, narrow_accumulator, less_accurate}) {
    const json found = results(Bounds{.outcome = Bounds::Outcome::bounded, .hazards = {{.kind = kind}}});
    EXPECT_EQ(found[0]["ruleId"], "hazard/" + std::string(words::name_of(kind)));
    EXPECT_EQ(found[0]["level"], "warning");
  }
}

}  // namespace
}  // namespace kerneq
