#pragma once

#include "plan/stage.h"

// Carries a value in kOriginField through the user's stages, which cannot observe it.
namespace viewtide::plan {

// The expression that reads the hidden field.
bson::Owned hidden_value();
// A stage that gives the hidden field a value.
bson::Owned set_hidden(const bson::Owned& expression);
// The expression, with the hidden field taken out of the document wherever it uses the document whole.
bson::Owned concealing(bson::Value expression);
// Stages that do what a row-wise stage or a join does, and carry the hidden field past it. They fail on the
// same documents as it does.
bson::Owned carrying_hidden(const Stage& stage);

}  // namespace viewtide::plan
