#pragma once

#include <string>
#include <string_view>

#include "models/devices/device_model.hpp"
#include "models/links/link_model.hpp"
#include "models/spec/embedded_file.hpp"
#include "models/spec/value.hpp"

namespace fabricast {

enum class PartClass { link, device, node, library };

/// A part with every `extends` merged in.
struct Part {
  std::string name;  ///< Its own name, that of the part it extends, or "custom".
  /// Its parameters, located where the part was used. `extends`, `description` and `sources` are
  /// gone; `kind` stays only on devices.
  spec::Value definition;
};

/// The named parts that a scenario can use: the catalog's and the user's own.
class Parts {
 public:
  /// Starts with the catalog's links, devices and libraries.
  Parts();

  /// Adds built-in files, each an object of named parts. The node templates arrive this way.
  void add_builtin(std::span<const spec::EmbeddedFile> files);
  /// Adds a user's object of named parts.
  void add(const spec::Value& parts);

  /// Resolves a name, `{"extends": name, ...}` or a whole definition. `fallback` names the part
  /// that an absent value stands for, and that an object with only a few parameters extends.
  [[nodiscard]] Part resolve(const spec::Value& use, PartClass expected,
                             std::string_view fallback = {}) const;

  [[nodiscard]] LinkModel link(const spec::Value& use, std::string_view fallback = {}) const;
  [[nodiscard]] DeviceModel device(const spec::Value& use, std::string_view fallback = {}) const;
};

}  // namespace fabricast
