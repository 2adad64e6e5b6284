#include "flags.hpp"

namespace tenon::launcher {
namespace {

Flag option(const char* name, const char* value, const char* option, const char* help) {
  return {.name = name, .value = value, .help = help, .option = option};
}

Flag setting(const char* name, const char* value, const char* setting, const char* help) {
  return {.name = name, .value = value, .help = help, .setting = setting};
}

const Flag signature_flag = option("signature", "NAME", "importer.tensorflow.signature",
                                   "The signature of a TensorFlow SavedModel (serving_default)");

}  // namespace

const FlagGroup data_flags{
    "Data",
    {
        {"data", "FILE",
         "A folder of images with a subfolder for each class; a CSV; an .npz keyed by input name, "
         "with the target under \"labels\"; or an .npy or IDX file"},
        option("target", "COLUMN", "dataset.csv.target", "The column of a CSV to predict"),
        {"labels", "FILE", "The target, in a file of its own"},
        setting("batch-size", "N", "batch_size", "Rows in a batch (32)"),
    }};

const FlagGroup loss_flags{
    "Loss",
    {
        setting("loss", "NAME", "loss",
                "cross-entropy, next-token, mse, l1, binary-cross-entropy, or output where the "
                "model computes it (by default, from the labels and the output)"),
        setting("loss-on", "OUTPUT", "loss_on",
                "The output that the loss is taken from (the first)"),
    }};

const FlagGroup training_flags{
    "Training",
    {
        setting("optimizer", "NAME", "optimizer", "sgd, adam or adamw (adam)"),
        setting("lr", "RATE", "lr", "The learning rate (0.001)"),
        setting("momentum", "M", "momentum", "For sgd (0)"),
        setting("weight-decay", "W", "weight_decay", "The weight decay (0; 0.01 for adamw)"),
        setting("schedule", "NAME", "schedule", "constant, cosine or linear (constant)"),
        setting("warmup", "STEPS", "warmup", "Steps over which the rate first rises"),
        setting("clip-norm", "NORM", "clip_norm", "The most that the norm of all gradients may be"),
        setting("accumulate", "N", "accumulate", "Batches whose gradients make one step (1)"),
        setting("batch-norm", "MODE", "batch_norm",
                "train uses each batch's statistics, frozen the model's (train)"),
        setting("epochs", "N", "epochs", "Passes over the data (1, or as many as --steps needs)"),
        setting("steps", "N", "steps", "Stops after this many updates"),
        setting("no-shuffle", nullptr, "shuffle", "Takes the rows in the file's order"),
        setting("drop-last", nullptr, "drop_last", "Leaves out an epoch's last, short batch"),
        {"eval-data", "FILE", "Held-out data, evaluated after each epoch"},
        {"eval-labels", "FILE", "Its target, in a file of its own"},
        setting("eval-split", "SHARE", "eval_split", "Holds out this share of the rows, as in 0.1"),
        {"save", "FILE", "Saves the trained model, as .tnn or .onnx"},
        option("save-best", "FILE", "listener.save-best.file",
               "Saves it after each epoch that has the lowest held-out loss so far"),
    }};

const FlagGroup tuning_flags{
    "Fine-tuning",
    {
        {"classes", "N", "A fresh linear head, in place of the last linear layer"},
        {"head-at", "VALUE[:mean|first]", "Puts the head on this value, pooled if need be"},
        {"freeze", "GLOB",
         "Holds the weights of this name still, or those of such nodes or modules; repeats"},
        {"train-only", "GLOB", "Holds all others still; repeats"},
    }};

const FlagGroup checkpoint_flags{
    "Checkpoints (also written every 10 minutes, at an interrupt and at the end)",
    {
        option("checkpoint-dir", "DIR", "listener.checkpoint.dir", "Keeps the last three here"),
        option("checkpoint-every", "N", "listener.checkpoint.every", "Writes one every N steps"),
        option("resume", nullptr, "listener.checkpoint.resume",
               "Goes on from the newest whole one, or starts if there is none"),
    }};

const FlagGroup rank_flags{
    "Several processes (with --communicator; --batch-size is that of all together)",
    {
        setting("bucket-size", "SIZE", "bucket_size", "Gradients are summed in such lots (8MiB)"),
        setting("rank-timeout", "SECONDS", "rank_timeout",
                "A rank that keeps the others waiting this long is lost (600)"),
    }};

const FlagGroup planning_flags{"Planning", {{"ranks", "N", "Plans for one of N processes"}}};

const FlagGroup run_flags{
    "Running",
    {
        {"input", "[NAME=]FILE",
         "An image or a folder of them, a CSV, an .npy or IDX file, or an .npz keyed by input "
         "name; repeats. The name of a weight overrides it"},
        {"rows", "N", "Takes only the first N rows of each input"},
        {"output", "FILE",
         "Writes the results as .csv, .npz or .npy; without it a summary is printed"},
        {"top", "K", "Prints the K likeliest classes of each row"},
        {"repeat", "N", "Runs N times, each with a line in --metrics"},
        {"timings", nullptr, "Prints the time that each node took in the last run"},
    }};

const FlagGroup result_flags{
    "Results",
    {
        {"fetch", "NAME", "Gives this value, inner or not, in place of the outputs; repeats"},
        {"outputs", "MODE",
         "final: the model's outputs; named: those of --fetch; both; all: every value"},
    }};

const FlagGroup execution_flags{
    "Execution",
    {
        option("execution", "MODE", "execution",
               "automatic may fuse and reorder nodes; sequential runs one at a time (automatic)"),
        option(
            "stop-at", "VALUE", "stop_at",
            "nan, infinity or either: fails at the first node that gives one, and names it (none)"),
    }};

const FlagGroup conversion_flags{
    "Formats (SPEC is NAME[:key=value,...])",
    {
        importer_flag,
        signature_flag,
        {"exporter", "SPEC", "Writes the model (found from OUT's ending)"},
        option("seed", "N", "seed", "For the fresh weights of a model from the zoo (0)"),
    }};

const FlagGroup report_flags{"Output", {{"json", nullptr, "Prints JSON"}}};

const FlagGroup runtime_flags{
    "Runtime (SPEC is NAME[:key=value,...]; `tenon plugins` lists names and keys)",
    {
        backend_flag,
        allocator_flag,
        executor_flag,
        option("collector", "SPEC", "collector", "Finds gradients"),
        {"communicator", "SPEC", "Shares out train or evaluate among processes, as mpi does"},
        importer_flag,
        signature_flag,
        {"dataset", "SPEC", "Reads and prepares the data, as in images:size=224,mean=0.5"},
        {"listener", "SPEC", "Hears of each step, as in sleepy:iteration=500; repeats"},
        threads_flag,
        option("seed", "N", "seed", "For fresh weights, shuffling and dropout (0)"),
        option("memory-budget", "SIZE", "memory_budget", "A limit on memory, as in 512M or 2GiB"),
        option("metrics", "FILE", "listener.metrics.file", "Writes each step as a line of JSON"),
        option("profile", "FILE", "profile", "Writes a Chrome trace, and prints the time by op"),
    }};

}  // namespace tenon::launcher
