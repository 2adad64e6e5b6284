// The launcher as a user meets it: a process in a folder of small files.
#pragma once

#include <gmock/gmock.h>
#include <sys/types.h>

#include <tenon/data.hpp>

#include "support/scratch_dir.hpp"
#include "support/test_runtime.hpp"

namespace tenon::test {

struct Finished {
  int status = 0;  ///< negative after a signal
  std::string out;
  std::string err;
};

/// The folder starts with:
///   model.onnx  y = hidden = x times [[1, 0, -1], [0, 2, 1]], for x of float32[batch,2]
///   x.npy       [[1, 0], [0, 1], [-1, 0], [2, 0]]
///   data.npz    those rows, with the labels 0, 1, 2, 1; the model has the last one wrong
class Launcher : public testing::Test {
 protected:
  Launcher();

  /// A line of shell, run in the folder.
  pid_t start(const std::string& line) const;
  Finished finish(pid_t process) const;
  Finished shell(const std::string& line) const { return finish(start(line)); }

  /// `words` are split as by a shell.
  static std::string tenon_line(const std::string& words);
  /// Expects success, and returns standard output.
  std::string tenon(const std::string& words) const;
  /// Whether it ends with this status, and the last line of standard error has all the parts.
  testing::AssertionResult refuses(const std::string& words, int status,
                                   const std::vector<std::string>& parts) const;

  Tensor x() const;
  void write(const std::string& name, const Dict& tensors) const;
  void write_labelled(const std::string& name, const std::vector<int64_t>& labels) const;
  Tensor read(const std::string& name, const char* key = "") const;
  bool exists(const std::string& name) const;

  /// model.onnx, with these ops after its product. With a `weights_file`, that file is written too.
  void write_model(const std::string& name, const std::vector<std::string>& ops,
                   const std::string& weights_file = {}) const;

  ScratchDir dir;
  Runtime runtime = make_runtime();
};

}  // namespace tenon::test
