#pragma once

#include "support/json.h"

/// Applies a macro to each of up to 63 arguments, with the helper behind the JSON library's own field lists.
#define HONE_FOR_EACH(macro, ...) NLOHMANN_JSON_PASTE(macro, __VA_ARGS__)

/// Calls `field("name", object.name)` for each member. Renaming such a member changes a stored format.
#define HONE_FIELDS(...) HONE_FOR_EACH(HONE_FIELD, __VA_ARGS__)
#define HONE_FIELD(name) field(#name, object.name);
