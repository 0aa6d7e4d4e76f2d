#include "sim/workloads/input_files.hpp"

#include "models/spec/error.hpp"
#include "models/spec/files.hpp"

namespace fabricast {

InputFiles::File InputFiles::read(const spec::Value& name, Bytes limit) {
  const std::filesystem::path written = name.text();
  if (written.empty() || written == "-") name.fail_expecting("the name of a file");
  File file{(folder_ / written).string()};
  try {
    file.text = spec::read_text(file.path, limit);
  } catch (const InputError& error) {
    name.fail(error.what());
  }
  record(written, file.text);
  return file;
}

void InputFiles::record(const std::filesystem::path& name, std::string_view text) {
  hashes_[(name.is_absolute() ? name.filename() : name).generic_string()] = spec::sha256(text);
}

}  // namespace fabricast
