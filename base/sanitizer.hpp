#pragma once

// GCC and Clang each have their own way of saying that the address sanitizer is on.
#if defined(__SANITIZE_ADDRESS__)
#define FABRICAST_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FABRICAST_ADDRESS_SANITIZER
#endif
#endif
