// From a draft to files, with each weight going straight from its tensor to the disk.
#pragma once

#include "model_draft.hpp"

namespace tenon::onnx {

/// One file; but if that would reach `external_from` bytes or the format's limit, the large weights
/// go to a second one, whose name is `path` and ".data".
void write_files(ModelDraft draft, const std::string& path, uint64_t external_from);

/// The bytes of one file.
Buffer write_bytes(RuntimeRef runtime, ModelDraft draft);

}  // namespace tenon::onnx
