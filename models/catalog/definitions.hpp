#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "models/catalog/parts.hpp"

namespace fabricast::catalog {

std::string_view class_name(PartClass part_class);

/// The class that a definition's "kind" states, if it has one.
std::optional<PartClass> stated_class(const spec::Value& definition);

/// Refuses what is not an object, and a "description" or "sources" of the wrong type.
void check_notes(const spec::Value& definition);

/// Whether an object is a whole definition, even where there is a part that it could extend.
bool stands_alone(const spec::Json& object, PartClass part_class);

/// Lays `changes` over a whole definition: objects merge key by key, null deletes, and anything
/// else replaces.
void extend(spec::Json& whole, const spec::Value& changes, PartClass part_class);

/// The named parts of a built-in file. A definition with `"each": [1, 2]` is a family: it stands
/// for one part a number, which replaces "{}" in its name and in its values.
std::vector<std::pair<std::string, spec::Value>> parts_in(const spec::EmbeddedFile& file);

}  // namespace fabricast::catalog
