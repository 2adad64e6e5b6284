// Reading and writing whole files.
#include <numeric>

#include "samples.hpp"

namespace tenon::test {
namespace {

using ArrayFiles = ArraySamples;
using testing::ElementsAre;

TEST_F(ArrayFiles, ReadEveryTypeInBothByteOrders) {
  using enum DType;
  for (const auto& [type, dtype] : {std::pair{"i1", int8},
                                    {"i2", int16},
                                    {"i4", int32},
                                    {"i8", int64},
                                    {"u1", uint8},
                                    {"u2", uint16},
                                    {"u4", uint32},
                                    {"u8", uint64},
                                    {"f2", float16},
                                    {"f4", float32},
                                    {"f8", float64}}) {
    const Tensor values = Tensor::from<int>(runtime, {3}, {1, 20, 127}, dtype);
    const std::string little(static_cast<const char*>(values.data()), values.bytes());
    const std::string big_and_backwards(little.rbegin(), little.rend());

    const Tensor found = read(npy(cat('<', type), "3,", little));
    EXPECT_EQ(found.dtype(), dtype) << type;
    EXPECT_THAT(found.values<int>(), ElementsAre(1, 20, 127)) << type;
    EXPECT_THAT(read(npy(cat('>', type), "3,", big_and_backwards)).values<int>(),
                ElementsAre(127, 20, 1))
        << type;
  }
}

TEST_F(ArrayFiles, ReadAnyByteThatIsNotZeroAsTrue) {
  EXPECT_THAT(read(npy("|b1", "3,", {0, 1, 7})).values<int>(), ElementsAre(0, 1, 1));
}

TEST_F(ArrayFiles, ReadFortranOrderAsRowMajor) {
  const Tensor found = read(npy("|u1", "2, 3, 2", {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}, true));
  EXPECT_THAT(found.shape(), ElementsAre(2, 3, 2));
  EXPECT_THAT(found.values<int>(), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST_F(ArrayFiles, ReadHeadersAsOtherWritersSpellThem) {
  const std::string text = R"({"shape":(1L,2L),"fortran_order":False,"descr":"u1"})";
  EXPECT_THAT(read(npy_with(text, {4, 5})).shape(), ElementsAre(1, 2));
  const std::string version_2 = cat(
      "\x93NUMPY\2", '\0', bytes_of<uint32_t>({static_cast<uint32_t>(text.size())}), text, "ab");
  EXPECT_THAT(read(version_2).values<int>(), ElementsAre('a', 'b'));
}

TEST_F(ArrayFiles, ReadIdxAsBigEndian) {
  const Tensor found = read(idx(0x0b, {1, 2}, {1, 2, '\xff', '\xfe'}));
  EXPECT_EQ(to_string(found), "int16[1,2]");
  EXPECT_THAT(found.values<int>(), ElementsAre(258, -2));
}

TEST_F(ArrayFiles, AreFoundByContentInEveryWrappingSmallOrLarge) {
  for (const int count : {3, 300'000}) {
    std::vector<int32_t> values(count);
    std::iota(values.begin(), values.end(), -1);
    const std::string plain = npy("<i4", cat(count, ','), bytes_of(values));
    const std::string stored = zipped({{"arr_0.npy", plain}});
    for (const std::string& content : {plain, gzipped(plain), stored, gzipped(stored),
                                       zipped({{"arr_0.npy", plain}}, ZIP_CM_DEFLATE)}) {
      EXPECT_TRUE(read(content, {}, "").values<int32_t>() == values);
    }
  }
}

TEST_F(ArrayFiles, GiveTheNamedArrayOfAnArchive) {
  const std::string path = dir.write(
      "two.npz", zipped({{"a.npy", npy("|u1", "", "\1")}, {"b.npy", npy("|u1", "", "\2")}}));
  const Dict found = read_tensors(runtime, path, "b");
  EXPECT_THAT(found.keys(), ElementsAre("b"));
  EXPECT_EQ(found.at<Tensor>("b").item(), 2);
  EXPECT_TRUE(fails([&] { read_tensors(runtime, path, "c"); }, TN_INVALID,
                    {"two.npz", R"(no array "c")", R"("a", "b")"}));
}

TEST_F(ArrayFiles, ThatLieAreRefusedWithTheCause) {
  const std::string whole = npy("<f4", "2,", "12345678");
  std::string flipped = zipped({{"x.npy", whole}});
  flipped[flipped.find("12345678")] = '0';
  const std::string huge = npy("<f4", "1000000, 1000000", "1234");
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"a,b\n1,2\n", "not an npy, npz or IDX"},
      {npy("<f4", "3,", "12345678"), "float32[3], which takes 12 bytes, but only 8 follow"},
      {npy("<f4", "1,", "12345678"), "takes 4 bytes, but 8 follow"},
      {gzipped(npy("<f4", "1,", "12345678")), "holds more than the float32[1]"},
      {huge, "truncated"},
      {gzipped(huge), "truncated"},
      {zipped({{"x.npy", huge}}, ZIP_CM_DEFLATE), "truncated"},
      {idx(0x08, {60000, 28, 28}, "1234"), "uint8[60000,28,28]"},
      {npy("<f8", "4611686018427387904,", ""), "too large"},
      {npy("<f4", "4611686018427387904, 4", ""), "too large"},
      {npy("<f4", "-1,", ""), "negative"},
      {npy("<f4", "x,", ""), "header is damaged"},
      {npy_with("{'descr': '<f4'}", ""), "header is damaged"},
      {npy("|O", "1,", "12345678"), R"(type "|O")"},
      {npy("<c8", "1,", "12345678"), R"(type "<c8")"},
      {npy_with("{'descr': [('a', '<f4')], 'shape': ()}", "1234"), "records"},
      {flipped, "CRC"},
      {zipped({{"notes.txt", "some words"}}), R"(array "notes.txt")"},
  };
  for (const auto& [content, cause] : cases) {
    const std::string path = dir.write("bad.npy", content);
    EXPECT_TRUE(fails([&] { read_tensors(runtime, path); }, TN_INVALID, {"bad.npy", cause}));
  }
}

TEST_F(ArrayFiles, CutAnywhereAreRefused) {
  const std::string plain = npy("<i2", "2, 2", "12345678");
  for (const std::string& content :
       {plain, gzipped(plain), zipped({{"x.npy", plain}}), idx(0x08, {2, 2}, "1234")}) {
    for (size_t size = 0; size < content.size(); ++size) {
      const std::string path = dir.write("cut.npy", content.substr(0, size));
      EXPECT_TRUE(fails([&] { read_tensors(runtime, path); }, TN_INVALID, {"cut.npy"})) << size;
    }
  }
}

TEST_F(ArrayFiles, ThatAreMissingOrFoldersAreRefused) {
  EXPECT_TRUE(fails([&] { read_tensors(runtime, dir / "no.npy"); }, TN_IO, {"no.npy", "No such"}));
  EXPECT_TRUE(fails([&] { read_tensors(runtime, dir.path(), "", "arrays"); }, TN_IO,
                    {"not a regular file"}));
}

TEST_F(ArrayFiles, AreWrittenAsNumPyWritesThem) {
  write_tensors(runtime, dir / "y.npy", Dict::of("y", Tensor::from<int16_t>(runtime, {2}, {1, 2})));
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(read_file(dir / "y.npy"), npy_with(header + '\n', bytes_of<int16_t>({1, 2})));
}

TEST_F(ArrayFiles, KeepAnyKeyAndAnyShapeInAnArchive) {
  const Dict written = Dict::of("/a/b:0", Tensor::from<float>(runtime, {1, 2}, {1.5, -2}),  //
                                "größe.npy", Tensor::from<int64_t>(runtime, {}, {7}),       //
                                "folder/", Tensor::filled(runtime, DType::boolean, {0, 3}, 0));
  write_tensors(runtime, dir / "all.npz", written);

  const Dict found = read_tensors(runtime, dir / "all.npz");
  ASSERT_EQ(found.keys(), written.keys());
  for (const std::string& key : written.keys()) {
    EXPECT_EQ(to_string(found.at<Tensor>(key.c_str())), to_string(written.at<Tensor>(key.c_str())));
    EXPECT_EQ(found.at<Tensor>(key.c_str()).values<double>(),
              written.at<Tensor>(key.c_str()).values<double>());
  }
}

TEST_F(ArrayFiles, WidenBfloat16WhichNumPyLacks) {
  const Tensor half = Tensor::from<float>(runtime, {2}, {1.5, -3}, DType::bfloat16);
  write_tensors(runtime, dir / "y.npy", Dict::of("y", half));
  const Tensor found = read(read_file(dir / "y.npy"));
  EXPECT_EQ(found.dtype(), DType::float32);
  EXPECT_THAT(found.values<float>(), ElementsAre(1.5, -3));
}

TEST_F(ArrayFiles, StayAsTheyWereWhenAWriteFails) {
  const Tensor one = Tensor::from<float>(runtime, {}, {1});
  const std::string npy_path = dir.write("y.npy", "before");
  EXPECT_TRUE(fails([&] { write_tensors(runtime, npy_path, Dict::of("a", one, "b", one)); },
                    TN_INVALID, {"y.npy", "a, b", ".npz"}));
  const std::string npz_path = dir.write("y.npz", "before");
  EXPECT_THROW(write_tensors(runtime, npz_path, Dict::of("a", one, "b", "no tensor")), Error);
  EXPECT_EQ(read_file(npy_path), "before");
  EXPECT_EQ(read_file(npz_path), "before");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 2);
}

}  // namespace
}  // namespace tenon::test
