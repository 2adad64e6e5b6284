// Jobs of several processes, on this machine alone: mpirun starts no daemon elsewhere, its own
// traffic stays on loopback, and the ranks meet in shared memory.
#include <chrono>
#include <csignal>
#include <nlohmann/json.hpp>
#include <tenon/model.hpp>
#include <thread>

#include "launcher.hpp"

namespace tenon::test {
namespace {

using nlohmann::json;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

size_t count_of(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class Mpi : public Launcher {
 protected:
  Mpi() {
    std::vector<float> values(23 * 64);
    for (size_t index = 0; index < values.size(); ++index)
      values[index] = static_cast<float>(index * index % 101) / 50 - 1;
    std::vector<int64_t> labels(23);
    for (size_t row = 0; row < labels.size(); ++row)
      labels[row] = row % 7 == 3 ? -100 : static_cast<int64_t>(row % 3);
    write("rows.npz", Dict::of("x", Tensor::from(runtime, {23, 64}, values), TN_LABELS,
                               Tensor::from(runtime, {23}, labels)));
  }

  /// `words` are split by each rank's shell, which knows $RANK, and leaves its id in pidRANK.
  std::string job_line(int ranks, const std::string& words) const {
    dir.write("rank.sh", cat("RANK=$OMPI_COMM_WORLD_RANK; echo $$ >pid$RANK\n", tenon_line(words),
                             " --communicator mpi --threads 1\n"));
    // Open MPI frees little of what it allocates.
    return cat(
        "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 TMPDIR=$PWD exec '" TENON_MPIRUN
        "' --quiet --allow-run-as-root --oversubscribe --bind-to none --timeout 240 "
        "--mca plm isolated --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader "
        "--mca btl_vader_single_copy_mechanism none --mca btl_vader_backing_directory $PWD -n ",
        ranks, " sh rank.sh");
  }

  Finished job(int ranks, const std::string& words) const { return shell(job_line(ranks, words)); }

  Finished succeeds(int ranks, const std::string& words) const {
    Finished finished = job(ranks, words);
    EXPECT_EQ(finished.status, 0) << words << '\n' << finished.err;
    return finished;
  }

  /// Signals one rank of an endless job, once that has taken a step.
  Finished signalled(int rank, int signal, const std::string& flags) const {
    // After a death, mpirun gives the others so many seconds to write a checkpoint.
    const std::string grace = signal == SIGKILL ? "OMPI_MCA_odls_base_sigkill_timeout=4 " : "";
    const pid_t mpirun = start(grace + job_line(2, cat(endless, " --metrics steps ", flags)));
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::minutes(3);
    while (read_file(dir / "steps").empty() && std::chrono::steady_clock::now() < give_up)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    kill(std::stoi(read_file(dir / cat("pid", rank))), signal);
    return finish(mpirun);
  }

  /// From the one checkpoint that such a job left, three steps more must give an unbroken run's.
  void expect_to_resume() const {
    const std::filesystem::directory_iterator saved(dir / "run");
    ASSERT_TRUE(saved != std::filesystem::directory_iterator()) << "there is no checkpoint";
    const std::string name = saved->path().stem();
    const std::string steps = cat(" --steps ", std::stoll(name.substr(name.find('-') + 1)) + 3);
    // The other ranks need not see the folder.
    EXPECT_THAT(succeeds(2, cat(small, steps, " --resume --save resumed.onnx --checkpoint-dir ",
                                "$([ $RANK = 0 ] && echo run || echo elsewhere)"))
                    .err,
                HasSubstr("resuming from"));
    succeeds(2, cat(small, steps, " --save unbroken.onnx"));
    EXPECT_TRUE(read_file(dir / "resumed.onnx") == read_file(dir / "unbroken.onnx"));
  }

  std::vector<double> weights_in(const std::string& name) const {
    const Graph model = load_model(runtime, dir / name);
    std::vector<double> all;
    for (ValueId id = 0; id < model.value_count(); ++id) {
      if (model.value(id)->kind == TN_VALUE_VARIABLE)
        std::ranges::copy(model.value(id).tensor().values<double>(), std::back_inserter(all));
    }
    return all;
  }

  /// Its gradients fill several buckets, one of them of several pieces.
  const std::string wide =
      "zoo:mlp:hidden=640x512 --data rows.npz --eval-data rows.npz --batch-size 7 --epochs 2 "
      "--optimizer sgd --lr 0.05 --momentum 0.9 --clip-norm 1 --bucket-size 1K ";
  const std::string small = "train zoo:mlp:hidden=8,dropout=0.1 --data rows.npz --batch-size 5";
  const std::string endless =
      small + " --steps 1000000000 --checkpoint-dir run --listener sleepy:iteration=10";
};

TEST_F(Mpi, RanksGiveTheWeightsOfOneProcessAndOnlyTheFirstSpeaks) {
  tenon("train " + wide + "--save one.onnx");
  for (const auto& [ranks, executor] : {std::pair{2, "graph"}, {5, "eager"}}) {
    const Finished finished = succeeds(
        ranks, cat("train ", wide, "--metrics m$RANK --save $RANK.onnx --executor ", executor));
    EXPECT_THAT(weights_in("0.onnx"), Pointwise(DoubleNear(1e-5), weights_in("one.onnx")));
    EXPECT_EQ(count_of(finished.out, "eval_accuracy"), 1);
    EXPECT_EQ(count_of(finished.err, cat("on ", ranks, " ranks")), 1);
    EXPECT_EQ(count_of(read_file(dir / "m0"), "\"iteration\":"), 8);
    EXPECT_FALSE(exists("m1") || exists("1.onnx"));
  }
  const std::string evaluate = "evaluate one.onnx --data rows.npz --batch-size 8 --json";
  const json shared = json::parse(succeeds(3, evaluate).out);
  const json alone = json::parse(tenon(evaluate));
  EXPECT_EQ(shared["accuracy"], alone["accuracy"]);
  EXPECT_NEAR(shared["loss"], alone["loss"], 1e-6);
}

TEST_F(Mpi, TheBudgetThatARefusalNamesWorksAndChangesNoBit) {
  succeeds(2, "train " + wide + "--save free.onnx");
  const Finished refusal = job(2, "train " + wide + "--memory-budget 1M");
  EXPECT_EQ(refusal.status, 3);
  const std::string phrase = "needs at least ";
  ASSERT_EQ(count_of(refusal.err, phrase), 1) << refusal.err;
  const uint64_t need = std::stoull(refusal.err.substr(refusal.err.find(phrase) + phrase.size()));
  EXPECT_EQ(
      json::parse(tenon("inspect --json --threads 1 --ranks 2 " + wide))["plan"]["minimum_bytes"],
      need);
  succeeds(2, cat("train ", wide, "--save tight.onnx --memory-budget ", need));
  EXPECT_TRUE(read_file(dir / "tight.onnx") == read_file(dir / "free.onnx"));
}

TEST_F(Mpi, TheFirstRankReportsTheFailureOfAnother) {
  const Finished finished =
      job(3, "train zoo:mlp --save m.onnx --data $([ $RANK = 2 ] && echo absent || echo rows).npz");
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(count_of(finished.err, "tenon: "), 1) << finished.err;
  EXPECT_THAT(finished.err, testing::ContainsRegex("tenon: rank 2: [^\n]*absent.npz"));
  EXPECT_FALSE(exists("m.onnx"));
}

TEST_F(Mpi, AnInterruptOfOneRankEndsAllWithACheckpoint) {
  EXPECT_EQ(signalled(1, SIGINT, "").status, 130);
  expect_to_resume();
}

TEST_F(Mpi, AKilledRankEndsTheJobWithACheckpoint) {
  EXPECT_NE(signalled(1, SIGKILL, "--save m.onnx").status, 0);
  EXPECT_FALSE(exists("m.onnx"));
  expect_to_resume();
}

TEST_F(Launcher, PlansForARankWithoutMpiAndRunsOnOneOnly) {
  const auto need = [&](const char* flags) {
    const std::string plan = tenon(cat("inspect model.onnx --data data.npz --json ", flags));
    return json::parse(plan).at("plan").at("minimum_bytes");
  };
  EXPECT_EQ(need("--communicator mpi --ranks 2"), need("--ranks 2"));
  EXPECT_NE(need("--ranks 2"), need(""));
  EXPECT_TRUE(refuses("run model.onnx --input x.npy --communicator mpi", 2, {"--communicator"}));
  EXPECT_TRUE(refuses("train model.onnx --data data.npz --communicator mpl", 2, {"mpl", "mpi"}));
}

}  // namespace
}  // namespace tenon::test
