// Whole jobs, from photos and spreadsheets to answers.
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "launcher.hpp"
#include "plugins/datasets/images/image_files.hpp"

namespace tenon::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// Mottled, and brightest in one channel.
Drawing photo(int channel, int number) {
  return {30 + number % 3 * 9, 40 - number % 2 * 12, [=](int y, int x) {
            std::vector<int> colour(3, (y * 7 + x * 13 + number * 29) % 90);
            colour[channel] += 140;
            return colour;
          }};
}

class Photos : public Launcher {
 protected:
  Photos() {
    int channel = 0;
    for (const char* name : {"poppy", "fern", "=iris"}) {
      std::filesystem::create_directories(dir / cat("photos/", name));
      for (int number = 0; number < 10; ++number) {
        const Drawing drawing = photo(channel, number);
        dir.write(cat("photos/", name, '/', number, number % 2 ? ".JPG" : ".png"),
                  number % 2 ? jpeg(drawing) : png(drawing));
      }
      ++channel;
    }
    dir.write("photos/fern/notes.txt", "not a photo");
    dir.write("new.jpg", jpeg(photo(1, 77)));
  }

  const std::string training =
      "train zoo:cnn:channels=4x4,hidden=16 --data photos/ --eval-split 0.2 --batch-size 6 --lr "
      "0.01 "
      "--dataset images:size=16,mean=0.485/0.456/0.406,std=0.229/0.224/0.225 ";
};

TEST_F(Photos, TrainAModelThatNamesWhatANewOneShows) {
  const std::string out = tenon(training + "--epochs 10 --memory-budget 4M --save mine.onnx");
  EXPECT_THAT(out, ContainsRegex("steps +40\n.*eval_rows +6\n.*eval_accuracy +1\n"));
  const auto top = lines_of(tenon("run mine.onnx --input new.jpg --top 3"));
  ASSERT_EQ(top.size(), 4);
  EXPECT_THAT(top[1], StartsWith("new.jpg  fern   0.9"));
  EXPECT_EQ(json::parse(tenon("evaluate mine.onnx --data photos --json"))["accuracy"], 1);

  tenon("run mine.onnx --input photos/=iris --input new.jpg --output found.csv");
  const auto found = lines_of(read_file(dir / "found.csv"));
  ASSERT_EQ(found.size(), 12);
  EXPECT_EQ(found[0], "file,class,probability");
  EXPECT_THAT(found[1], StartsWith("photos/=iris/0.png,'=iris,"));
  EXPECT_THAT(found[11], StartsWith("new.jpg,fern,"));
}

TEST_F(Photos, GiveTheSameWeightsHoweverTheyAreDecodedAhead) {
  tenon(training + "--epochs 2 --save one.onnx");
  tenon(training +
        "--epochs 2 --save other.onnx --set dataset.images.threads=3 "
        "--set dataset.images.ahead=4");
  EXPECT_TRUE(read_file(dir / "one.onnx") == read_file(dir / "other.onnx"));
}

TEST_F(Photos, FineTuneAModelOfOtherClassesInTwoSittings) {
  tenon(training + "--epochs 3 --save pretrained.onnx");
  std::filesystem::remove_all(dir / "photos/=iris");
  const std::string job =
      "train pretrained.onnx --data photos/ --classes 2 --eval-split 0.2 --batch-size 6 --lr 0.01 "
      "--memory-budget 4M ";
  tenon(job + "--epochs 8 --save unbroken.onnx --save-best mine.onnx");
  const auto top = lines_of(tenon("run mine.onnx --input new.jpg --top 3"));
  EXPECT_THAT(top, ElementsAre(testing::_, HasSubstr("fern"), HasSubstr("poppy")));

  for (const char* length : {"--steps 4", "--epochs 8"})
    tenon(job + "--checkpoint-dir run --resume --save resumed.onnx " + length);
  EXPECT_TRUE(read_file(dir / "resumed.onnx") == read_file(dir / "unbroken.onnx"));
}

TEST_F(Photos, StopTheRunByNameIfOneIsDamaged) {
  const std::string whole = read_file(dir / "new.jpg");
  dir.write("photos/fern/cut.jpg", whole.substr(0, whole.size() - 100));
  EXPECT_TRUE(refuses(training + "--save mine.onnx", 1, {"photos/fern/cut.jpg", "damaged"}));
  EXPECT_FALSE(exists("mine.onnx"));
}

class Spreadsheets : public Launcher {
 protected:
  Spreadsheets() {
    std::string houses = "area,rooms,city,price\n";
    for (int row = 0; row < 200; ++row) {
      const int area = 40 + row * 37 % 120;
      const bool is_dear = row % 3 == 0;
      houses += cat(area, ',', 1 + row % 5, is_dear ? ",Bonn," : ",Ulm,",
                    2000 * area + (is_dear ? 90'000 : 0), '\n');
    }
    dir.write("houses.csv", houses);
  }

  const std::string training = "train zoo:mlp:hidden=64x64 --data houses.csv --epochs 30 ";
};

TEST_F(Spreadsheets, TrainAModelThatPredictsInTheirOwnUnits) {
  const Finished trained = shell(tenon_line(training + "--target price --save houses.tnn"));
  EXPECT_THAT(trained.err, HasSubstr("the target \"price\" is a number"));
  dir.write("offers.csv", "Offers\r\n\r\ncity;rooms;area\r\nBonn;3;100,5\r\nUlm;2;60\r\n");
  tenon("run houses.tnn --input offers.csv --output prices.csv");
  const auto prices = lines_of(read_file(dir / "prices.csv"));
  ASSERT_EQ(prices.size(), 3);
  EXPECT_EQ(prices[0], "price");
  EXPECT_NEAR(std::stod(prices[1]), 291'000, 10'000);
  EXPECT_NEAR(std::stod(prices[2]), 120'000, 10'000);

  dir.write("house.png", png(photo(0, 0)));
  EXPECT_TRUE(refuses("run houses.tnn --input house.png", 1, {"\"price\"", "not from images"}));

  dir.write("sold.csv", "city,rooms,area,price\nBonn,3,100.5,200000\n");
  const json figures = json::parse(tenon("evaluate houses.tnn --data sold.csv --json"));
  EXPECT_NEAR(figures["rmse"], std::stod(prices[1]) - 200'000, 1);
  EXPECT_NEAR(figures["mae"], std::stod(prices[1]) - 200'000, 1);
}

TEST_F(Spreadsheets, TrainAModelThatPredictsATextByName) {
  dir.write("held.csv", "city,price,area,rooms\nUlm,200000,100,3\n");
  EXPECT_THAT(tenon(training + "--target city --eval-data held.csv --save cities.onnx"),
              ContainsRegex("eval_accuracy +1\n"));
  dir.write("new.csv", "area,rooms,price\n100,3,290000\n100,3,200000\n");
  tenon("run cities.onnx --input new.csv --output cities.csv");
  EXPECT_THAT(lines_of(read_file(dir / "cities.csv")),
              ElementsAre("city,probability", StartsWith("Bonn,"), StartsWith("Ulm,")));
}

TEST_F(Spreadsheets, NeedATargetThatTheyHave) {
  EXPECT_TRUE(refuses(training, 1, {"--target", "\"price\""}));
  EXPECT_TRUE(refuses(training + "--target cost", 1, {"no column \"cost\"", "\"price\""}));
  EXPECT_TRUE(refuses(training + "--target price --dataset arrays", 2, {"--target"}));
}

TEST_F(Launcher, HoldsOutAShareOfAnyDatasetByTheSeed) {
  const std::string line = "train model.onnx --data data.npz --lr 0 --batch-size 1 --eval-split ";
  EXPECT_THAT(tenon(line + "0.25"), ContainsRegex("steps +3\n.*eval_rows +1\n"));
  EXPECT_EQ(tenon(line + "0.5"), tenon(line + "0.5"));
  std::set<std::string> outcomes;
  for (int seed = 0; seed < 6; ++seed) outcomes.insert(tenon(cat(line, "0.5 --seed ", seed)));
  EXPECT_GT(outcomes.size(), 1);
  EXPECT_TRUE(refuses(line + "10", 2, {"eval_split", "0.1"}));
  EXPECT_TRUE(refuses(line + "0.5 --eval-data data.npz", 2, {"not both"}));
}

}  // namespace
}  // namespace tenon::test
