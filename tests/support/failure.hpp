// EXPECT_TRUE(fails([&] { ... }, TN_INVALID, {"a part of the message", "another"}));
#pragma once

#include <gtest/gtest.h>

#include <tenon/error.hpp>
#include <vector>

namespace tenon::test {

template <class Body>
testing::AssertionResult fails(Body&& body, tn_code code, const std::vector<std::string>& parts) {
  try {
    body();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.code() != code) {
      return testing::AssertionFailure()
             << "code " << error.code() << ", not " << code << ": " << message;
    }
    for (const std::string& part : parts) {
      if (message.find(part) == std::string::npos) {
        return testing::AssertionFailure() << "no \"" << part << "\" in: " << message;
      }
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "it did not fail";
}

}  // namespace tenon::test
