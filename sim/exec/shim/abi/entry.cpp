// A call's way from the program's dialect to the library's and back.
#include "sim/exec/shim/abi/entry.hpp"

#include <bit>
#include <cstring>
#include <memory_resource>

#include "sim/exec/shim/abi/callbacks.hpp"
#include "sim/exec/shim/abi/signature.hpp"
#include "sim/exec/shim/mpi/comm.hpp"
#include "sim/exec/shim/mpi/datatype.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): all arguments come as words
namespace fabricast::client::abi {
namespace {

// On these processors, each argument takes one register or one word of the stack, and the caller
// clears the stack. So a function may be given words, and more of them than it takes.
static_assert(sizeof(Word) == 8 && std::endian::native == std::endian::little);

int call_core(const Function& function, const Arguments& arguments) {
  return std::apply(
      [&](auto... words) {
        return reinterpret_cast<int (*)(decltype(words)...)>(
            reinterpret_cast<void (*)()>(function.core))(words...);
      },
      arguments);
}

template <class Item = void>
Item* pointer_in(Word word) {
  return reinterpret_cast<Item*>(word);
}

Word word_for(const void* pointer) { return reinterpret_cast<Word>(pointer); }

struct TranslatedAttributes {
  std::map<int, Word> by_key;
};

/// One call in a dialect other than the library's own.
class Translation {
 public:
  Translation(Dialect dialect, const Signature& signature, const Arguments& arguments)
      : dialect_(dialect), signature_(signature) {
    // In Fortran, the error code follows the arguments, and then the length of each string.
    const auto* next = arguments.begin();
    for (std::size_t i = 0; i < size(); ++i)
      if (!dialect.fortran || !signature.list[i].name.starts_with("arg")) given_[i] = *next++;
    if (dialect.fortran) code_ = pointer_in<int>(*next++);
    for (std::size_t i = 0; i < size(); ++i) {
      if (dialect.fortran && signature.list[i].role == Parameter::text)
        lengths_[i] = static_cast<int>(*next++);
    }
  }

  int run(const Function& function) {
    // The lengths of arrays depend on the other arguments.
    for (std::size_t i = 0; i < size(); ++i)
      if (!is_array(i)) core_[i] = scalar_to_core(i);
    for (std::size_t i = 0; i < size(); ++i)
      if (is_array(i)) core_[i] = array_to_core(i);
    const int code = call_core(function, core_);
    for (std::size_t i = 0; i < size(); ++i)
      if (signature_.list[i].is_output && core_[i] != given_[i]) write_back(i);
    if (code == MPI_SUCCESS && signature_.name == "MPI_Type_get_contents") translate_contents();
    const int their_code = static_cast<int>(dialect_.from_core(Family::error, code));
    if (code_ != nullptr) *code_ = their_code;
    return their_code;
  }

 private:
  [[nodiscard]] std::size_t size() const { return signature_.list.size(); }
  [[nodiscard]] Word core_argument(std::string_view name) const {
    return core_[signature_.place_of(name)];
  }
  [[nodiscard]] bool is_array(std::size_t i) const {
    const Parameter::Role role = signature_.list[i].role;
    return role == Parameter::values || role == Parameter::wide_values ||
           role == Parameter::statuses;
  }

  /// Zeroed memory, which lasts until the call ends.
  template <class Item>
  Item* scratch(std::size_t count) {
    // A file's handle is wider than an int.
    const std::size_t bytes = count * sizeof(Item) + sizeof(Word);
    return static_cast<Item*>(std::memset(memory_.allocate(bytes), 0, bytes));
  }

  [[nodiscard]] Word wide_number(Word argument) const {
    if (!dialect_.fortran) return argument;
    return signature_.has_narrow_addresses ? *pointer_in<int>(argument)
                                           : *pointer_in<Word>(argument);
  }

  Word scalar_to_core(std::size_t i) {
    const Parameter& parameter = signature_.list[i];
    const Word given = given_[i];
    switch (parameter.role) {
      case Parameter::value:
        return dialect_.fortran ? dialect_.load(parameter.family, pointer_in(given))
                                : dialect_.to_core(parameter.family, given);
      case Parameter::wide_value:
      case Parameter::attribute:
        return wide_number(given);
      case Parameter::buffer:
        return word_for(dialect_.buffer_to_core(pointer_in(given)));
      case Parameter::weights:
        return word_for(dialect_.weights_to_core(pointer_in(given)));
      case Parameter::text:
        return text_to_core(i);
      case Parameter::callback:
        note_dialect(pointer_in(given), dialect_);
        return given;
      case Parameter::found_attribute:
        return word_for(scratch<Word>(1));
      case Parameter::unused:
        return dialect_.fortran ? word_for(scratch<Word>(1)) : given;
      default:
        return given;
    }
  }

  Word text_to_core(std::size_t i) {
    const Parameter& parameter = signature_.list[i];
    const char* given = pointer_in<char>(given_[i]);
    if (dialect_.fortran && parameter.is_output) return word_for(scratch<char>(MPI_MAX_INFO_VAL));
    if (parameter.is_output || given == nullptr) return given_[i];
    std::string_view text = dialect_.fortran ? std::string_view(given, lengths_[i]) : given;
    if (dialect_.fortran) {
      text = text.substr(0, text.find_last_not_of(' ') + 1);
      if (signature_.name.starts_with("MPI_Info") || parameter.name == "filename")
        text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    }
    // The program will have no more room than this for the name.
    constexpr std::size_t open_mpi_longest_name = 63;
    if (dialect_.open_mpi && signature_.name.ends_with("_set_name"))
      text = text.substr(0, open_mpi_longest_name);
    char* copy = scratch<char>(text.size());
    text.copy(copy, text.size());
    return word_for(copy);
  }

  [[nodiscard]] std::size_t length_of_array(const Parameter& parameter) const {
    if (parameter.length == Parameter::one) return 1;
    if (parameter.length >= 0) return std::max<Word>(core_[parameter.length], 0);
    const bool sends = parameter.length == Parameter::targets;
    const mpi::Comm* comm = mpi::comms().find(static_cast<int>(core_argument("comm")));
    if (comm == nullptr || (sends && mpi::is_in_place(pointer_in(core_[0])))) return 0;
    if (signature_.name.find("eighbor") == std::string_view::npos) return comm->peers();
    if (!comm->grid && !comm->graph) return 0;
    return neighbours_of(*comm, sends ? &mpi::RankGraph::out : &mpi::RankGraph::in).size();
  }

  Word array_to_core(std::size_t i) {
    const Parameter& parameter = signature_.list[i];
    const void* given = pointer_in(given_[i]);
    if (parameter.role == Parameter::statuses && dialect_.ignores_status(given))
      return word_for(MPI_STATUS_IGNORE);
    if (given == nullptr || (parameter.role == Parameter::wide_values && !dialect_.fortran))
      return given_[i];
    const std::size_t length = lengths_[i] = length_of_array(parameter);
    if (parameter.role == Parameter::statuses) {
      auto* copy = scratch<MPI_Status>(length);
      for (std::size_t k = 0; k < length; ++k) dialect_.load_status(given, k, copy[k]);
      return word_for(copy);
    }
    if (parameter.role == Parameter::wide_values || parameter.family == Family::file) {
      auto* copy = scratch<Word>(length);
      for (std::size_t k = 0; k < length; ++k) copy[k] = dialect_.load(parameter.family, given, k);
      return word_for(copy);
    }
    int* copy = scratch<int>(length);
    for (std::size_t k = 0; k < length; ++k) copy[k] = dialect_.load(parameter.family, given, k);
    return word_for(copy);
  }

  void write_back(std::size_t i) {
    const Parameter& parameter = signature_.list[i];
    void* given = pointer_in(given_[i]);
    if (parameter.role == Parameter::text) {
      const std::string_view text = pointer_in<char>(core_[i]);
      const int flag = signature_.place_of("flag");
      if (flag >= 0 && *pointer_in<int>(core_[flag]) == 0) return;
      text.copy(static_cast<char*>(std::memset(given, ' ', lengths_[i])), lengths_[i]);
    } else if (parameter.role == Parameter::found_attribute) {
      if (*pointer_in<int>(core_argument("flag")) == 0) return;
      const Word value =
          attribute_from_core(*pointer_in<Word>(core_[i]), static_cast<int>(core_[1]));
      std::memcpy(given, &value,
                  dialect_.fortran && signature_.has_narrow_addresses ? sizeof(int) : sizeof value);
    } else if (is_array(i)) {
      for (std::size_t k = 0; k < lengths_[i]; ++k) write_element(parameter, core_[i], given, k);
    }
  }

  void write_element(const Parameter& parameter, Word copy, void* given, std::size_t k) const {
    if (parameter.role == Parameter::statuses) {
      dialect_.store_status(pointer_in<MPI_Status>(copy)[k], given, k);
    } else if (parameter.role == Parameter::values) {
      dialect_.store(parameter.family, pointer_in<int>(copy)[k], given, k);
    } else if (parameter.length == Parameter::one) {
      *static_cast<int*>(given) = *pointer_in<int>(copy);
    }
  }

  /// In C, a predefined attribute is the address of its value, and in Fortran that value itself.
  [[nodiscard]] Word attribute_from_core(Word found, int key) const {
    const bool is_predefined = key > 0;
    if (!is_predefined || key == MPI_WIN_BASE) return found;
    if (key == MPI_WIN_SIZE) return dialect_.fortran ? *pointer_in<Word>(found) : found;
    Family family = key == MPI_HOST || key == MPI_IO ? Family::peer : Family::number;
    if (key == MPI_LASTUSEDCODE) family = Family::error;
    if (key == MPI_WIN_MODEL) family = Family::window_model;
    const Word value = dialect_.from_core(family, *pointer_in<int>(found));
    if (dialect_.fortran) return value;
    if (family == Family::number) return found;
    return word_for(&(lasting<TranslatedAttributes>().by_key[key] = value));
  }

  /// The integers that made an array type include constants.
  void translate_contents() const {
    const mpi::TypeContents& contents = mpi::datatypes()[static_cast<int>(core_[0])].contents;
    int* integers = pointer_in<int>(core_argument("array_of_integers"));
    const auto translate = [&](Family family, std::size_t k) {
      dialect_.store(family, integers[k], integers, k);
    };
    if (contents.combiner == MPI_COMBINER_SUBARRAY || contents.combiner == MPI_COMBINER_DARRAY)
      translate(Family::order, contents.integers.size() - 1);
    const int dimensions = contents.combiner == MPI_COMBINER_DARRAY ? integers[2] : 0;
    for (int d = 0; d < dimensions; ++d) {
      translate(Family::distribution, 3 + dimensions + d);
      translate(Family::distribution_argument, 3 + 2 * dimensions + d);
    }
  }

  Dialect dialect_;
  const Signature& signature_;
  Arguments given_{};
  Arguments core_{};
  std::array<std::size_t, std::tuple_size_v<Arguments>> lengths_{};
  int* code_ = nullptr;
  std::array<std::byte, 512> first_memory_;
  std::pmr::monotonic_buffer_resource memory_{first_memory_.data(), first_memory_.size()};
};

int translate(Dialect dialect, Function& function, const Arguments& arguments) {
  if (function.signature == nullptr)
    function.signature = new Signature(function.name, function.parameters);
  return Translation(dialect, *function.signature, arguments).run(function);
}

/// For MPI_Comm_c2f and its like.
Word change_language(Family family, Word handle, bool to_fortran) {
  const bool open_mpi = links_open_mpi();
  return Dialect{open_mpi, to_fortran}.from_core(
      family, Dialect{open_mpi, !to_fortran}.to_core(family, handle));
}

}  // namespace

void refuse_call(const char* name) {
  const Entry entry(name);
  fail("this call is not supported; docs/reference/mpi.md lists those that are");
}

int call_from_c(Function& function, const Arguments& arguments) {
  if (function.core == nullptr) refuse_call(function.name);
  if (!links_open_mpi()) return call_core(function, arguments);
  return translate({.open_mpi = true}, function, arguments);
}

void call_from_fortran(Function& function, const Arguments& arguments) {
  if (function.core == nullptr) refuse_call(function.name);
  translate({.open_mpi = links_open_mpi(), .fortran = true}, function, arguments);
}

// These few calls return something other than an error code, so they are not generated. MPICH's
// header declares some of the names otherwise, which is why they have labels.
#define CONVERSIONS(kind, family)                                                                 \
  Word family##_to_fortran(Word handle) asm("MPI_" #kind "_c2f");                                 \
  Word family##_to_fortran(Word handle) { return change_language(Family::family, handle, true); } \
  Word family##_to_c(Word handle) asm("MPI_" #kind "_f2c");                                       \
  Word family##_to_c(Word handle) { return change_language(Family::family, handle, false); }

CONVERSIONS(Comm, comm)
CONVERSIONS(Type, datatype)
CONVERSIONS(Errhandler, errhandler)
CONVERSIONS(File, file)
CONVERSIONS(Group, group)
CONVERSIONS(Info, info)
CONVERSIONS(Message, message)
CONVERSIONS(Op, op)
CONVERSIONS(Request, request)
CONVERSIONS(Win, window)

// NOLINTBEGIN(readability-identifier-naming): names of the ABIs
extern "C" {
double mpi_wtime_() { return MPI_Wtime(); }
double mpi_wtick_() { return MPI_Wtick(); }
Word mpi_aint_add_(const Word* base, const Word* offset) { return *base + *offset; }
Word mpi_aint_diff_(const Word* to, const Word* from) { return *to - *from; }
void mpi_pcontrol_() {}
void mpi_f_sync_reg_() {}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace fabricast::client::abi
// NOLINTEND(performance-no-int-to-ptr)
