#pragma once

#include <string>

#include "support/generator.h"

// The many ways in which a pipeline can hold `due` against $$NOW. None fails on any document.
namespace viewtide::test {

// An expression that is true or false.
std::string clock_test(Generator& random);
// Stages that keep each _id, and leave no field that differs at every instant.
std::string clock_stages(Generator& random);

}  // namespace viewtide::test
