#pragma once
#include <cstdlib>
inline int tune(char const* name, int value) {
  char const* const text = std::getenv(name);
  return text ? std::atoi(text) : value;
}
