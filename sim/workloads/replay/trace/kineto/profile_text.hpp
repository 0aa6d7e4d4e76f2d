#pragma once

#include <zlib.h>

#include <filesystem>
#include <memory>
#include <streambuf>
#include <string>

#include "base/units.hpp"

namespace fabricast::kineto {

/// The text of a plain or gzipped file. Kernels' names may hold bytes that are not UTF-8, so all
/// but ASCII becomes a question mark.
class ProfileText final : public std::streambuf {
 public:
  explicit ProfileText(const std::filesystem::path& path);

 private:
  int_type underflow() override;

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::string block_ = std::string(1 << 16, '\0');
  Bytes unpacked_;
  Bytes limit_;
};

}  // namespace fabricast::kineto
