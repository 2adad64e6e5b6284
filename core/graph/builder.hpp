// The core's own builders, on a thread's stack.
#pragma once

#include <tenon/builder.hpp>

namespace tenon::core {

class Builder {
 public:
  /// `outputs` arrive empty.
  virtual void apply(const tn_call& call, std::span<Tensor> outputs) = 0;
  virtual void assign(const Tensor& variable, const Tensor& value) = 0;

 protected:
  ~Builder() = default;
};

/// Keeps a builder on top of the thread's stack. It may be there already, and busy: this is how one
/// gets back the ops that it has a lowering issue.
class BuilderScope {
 public:
  BuilderScope(RuntimeRef runtime, Builder& builder);
  BuilderScope(const BuilderScope&) = delete;
  BuilderScope& operator=(const BuilderScope&) = delete;
  ~BuilderScope() { tn_builder_remove(runtime_.get(), builder_); }

 private:
  RuntimeRef runtime_;
  Builder* builder_;
};

/// Until the end of the scope the thread has no builders and no mode, so that it can run a program
/// in the middle of a trace.
class BuildersAside {
 public:
  explicit BuildersAside(RuntimeRef runtime);
  BuildersAside(const BuildersAside&) = delete;
  BuildersAside& operator=(const BuildersAside&) = delete;
  ~BuildersAside();

 private:
  RuntimeRef runtime_;
  ModeScope plain_;
};

/// The one of these that the thread's ops would reach first, or null.
Builder* innermost_builder(RuntimeRef runtime);

/// An op's name in messages.
std::string qualified_name(std::string_view domain, std::string_view op);

/// The newest version up to `version`, or null.
const tn_op* lookup_op(RuntimeRef runtime, std::string_view domain, std::string_view name,
                       int64_t version);

/// Fails unless each of `outputs` is there, and of the type and shape of its placeholder.
void check_results(const tn_call& call, const char* source, std::span<const Tensor> outputs,
                   std::span<const Tensor> expected);

}  // namespace tenon::core
