#pragma once

#include <string>

#include <gtest/gtest.h>

namespace kernos::test {

/// Whether the call throws an Exception whose message contains the text.
template <class Exception, class Call>
testing::AssertionResult fails_with(std::string const& text, Call const& call) {
  try {
    call();
  } catch (Exception const& error) {
    if (std::string(error.what()).find(text) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace kernos::test
