#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace fabricast::testing {

/// A path below the root of the checkout.
std::filesystem::path source_path(std::string_view relative);

std::string contents(const std::filesystem::path& path);

/// A new, empty folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Writes a file here and returns its path.
  std::filesystem::path write(std::string_view name, std::string_view text);

 private:
  std::filesystem::path path_;
};

}  // namespace fabricast::testing
