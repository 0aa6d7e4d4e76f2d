#include "sim/workloads/replay/trace/kineto/profile_text.hpp"

#include <algorithm>
#include <span>

#include "base/error.hpp"
#include "sim/workloads/replay/trace/readers.hpp"

namespace fabricast::kineto {

ProfileText::ProfileText(const std::filesystem::path& path)
    : file_(gzopen(path.c_str(), "rb"), gzclose) {
  if (!file_) throw InputError("cannot read it; check the path and its permissions");
  std::error_code ignored;
  limit_ = unpacking_limit(Bytes(static_cast<std::int64_t>(file_size(path, ignored))));
}

ProfileText::int_type ProfileText::underflow() {
  const int count = gzread(file_.get(), block_.data(), static_cast<unsigned>(block_.size()));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) throw InputError("cannot read it; check the path and its permissions");
  if (status != Z_OK) fail_as_damaged_gzip();
  if (count == 0) return traits_type::eof();
  std::span<char> text(block_.data(), count);
  if (unpacked_ == Bytes(0)) {
    if (block_.starts_with("\xff\xfe") || block_.starts_with("\xfe\xff"))
      throw InputError("it is in UTF-16; use the file as the profiler wrote it, in UTF-8");
    if (block_.starts_with("\xef\xbb\xbf")) block_.replace(0, 3, "   ");
  }
  unpacked_ += Bytes(count);
  if (unpacked_ > limit_) fail_as_too_well_packed(limit_);
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter > 127; }, '?');
  setg(text.data(), text.data(), text.data() + count);
  return text[0];
}

}  // namespace fabricast::kineto
