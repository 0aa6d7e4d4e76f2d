#include "topologies/formats/text.hpp"

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>

namespace fabricast {

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(
      result, [](unsigned char c) { return c < ' '; }, ' ');
  for (const char* no_character : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    boost::replace_all(result, no_character, " ");
  }
  return result;
}

}  // namespace fabricast
