#include "sim/kernels/openblas.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include "models/spec/error.hpp"

namespace fabricast::kernels {
namespace {

void* found_in_openblas(void* address) {
  if (address != nullptr) return address;
  throw InputError(fmt::format(
      R"(GEMM payloads need OpenBLAS: {}; install libopenblas0, or set "payload" to "none")",
      dlerror()));
}

OpenBlas load_openblas() {
  void* library = found_in_openblas(dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_LOCAL));
  const auto symbol = [&](const char* name) { return found_in_openblas(dlsym(library, name)); };
  return {.sgemm = reinterpret_cast<decltype(OpenBlas::sgemm)>(symbol("cblas_sgemm")),
          .dgemm = reinterpret_cast<decltype(OpenBlas::dgemm)>(symbol("cblas_dgemm"))};
}

}  // namespace

const OpenBlas& openblas() {
  static const OpenBlas loaded = load_openblas();
  return loaded;
}

}  // namespace fabricast::kernels
