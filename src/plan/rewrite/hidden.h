#pragma once

#include "plan/delta/steps.h"
#include "plan/stage.h"

// Carries a value in a hidden field through the user's stages, which cannot observe it.
namespace viewtide::plan {

// The expression that reads the hidden field.
bson::Owned hidden_value(std::string_view field = kOriginField);
// A stage that gives the hidden field a value.
bson::Owned set_hidden(const bson::Owned& expression, std::string_view field = kOriginField);
// The expression, with the hidden field taken out of the document wherever it uses the document whole.
bson::Owned concealing(bson::Value expression, std::string_view field = kOriginField);
// Stages that do what a row-wise stage or a join does, and carry the hidden field past it. They fail on the
// same documents as it does.
bson::Owned carrying_hidden(const Stage& stage, std::string_view field = kOriginField);

}  // namespace viewtide::plan
