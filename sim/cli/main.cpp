#include "sim/cli/command.hpp"

int main(int argc, char** argv) {
  return static_cast<int>(fabricast::cli::run_program(argc, argv));
}
