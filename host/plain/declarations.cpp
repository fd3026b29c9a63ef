#include "plain/declarations.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <set>

namespace kerneq::plain {
namespace {

using Kind = Declaration::Kind;

class Parser {
 public:
  explicit Parser(const Text& text) : text_(text) {}

  std::vector<Declaration> run() {
    for (std::size_t at = 0; at < text_.size();) at = next_in_namespace(at);
    for (const std::size_t position : operators_) name_by_operands(found_[position]);
    return std::move(found_);
  }

 private:
  std::size_t next_in_namespace(std::size_t at) {
    if (text_.is_any(at, {"}", ";"}) || text_[at].starts_with('#')) return at + 1;
    if (text_[at] == "extern" && text_[at + 2] == "{") return at + 3;
    if (text_[at] == "namespace" || (text_[at] == "inline" && text_[at + 1] == "namespace")) {
      std::size_t end = at;
      while (!text_.is_any(end, {"{", "=", ""})) ++end;
      if (text_[end] == "{") return end + 1;
    }
    return parse(at, {});
  }

  [[nodiscard]] std::size_t after_angles(std::size_t at) const {
    for (int depth = 0; !text_.is_any(at, {";", ""});) {
      if (text_[at] == "<" && text_.is_word(at - 1) && !text_.is_any(at + 1, {"<", "="})) ++depth;
      if (text_[at] == ">" && text_[at - 1] != "-" && --depth <= 0) return at + 1;
      at = text_.after_group(at);
    }
    return at;
  }

  [[nodiscard]] std::size_t after_prefixes(std::size_t at) const {
    for (;;) {
      if (text_[at] == "template" && text_[at + 1] == "<") {
        at = after_angles(at + 1);
      } else if (text_[at] == "extern" && text_[at + 1].starts_with('"')) {
        at += 2;
      } else if (text_[at] == "[" || text_[at] == "__extension__") {
        at = text_.after_group(at);
      } else {
        return at;
      }
    }
  }

  /// The `;` or the `,` that ends an initialiser.
  [[nodiscard]] std::size_t after_initialiser(std::size_t at) const {
    while (!text_.is_any(at, {";", ",", "}", ""})) at = text_.after_group(at);
    return at;
  }

  /// Goes from a function's parameters to its end.
  void finish_function(Declaration& function, std::size_t at) const {
    function.kind = Kind::function;
    for (bool has_initialisers = false; !text_.is_any(at, {";", "}", ""}); at = text_.after_group(at)) {
      has_initialisers |= text_[at] == ":";
      if (text_[at] != "{" || (has_initialisers && !text_.is_any(at - 1, {")", "}", "."}))) continue;
      function.body = at;
      function.end = text_.after_group(at);
      return;
    }
    function.body = function.end = at + 1;
  }

  void parse_members(std::size_t open, std::string_view owner) {
    const std::size_t close = text_.after_group(open) - 1;
    for (std::size_t at = open + 1; at < close;) {
      const bool is_filler =
          text_.is_any(at, {"public", "private", "protected", ":", ";"}) || text_[at].starts_with('#');
      at = is_filler ? at + 1 : parse(at, owner);
    }
  }

  /// Gives the position after the declaration.
  std::size_t parse(std::size_t begin, std::string_view owner) {
    const std::size_t position = found_.size();
    found_.emplace_back();
    Declaration made{.kind = Kind::variable, .begin = begin, .specifiers = after_prefixes(begin), .owner = owner};
    std::string_view name;       // the latest word
    std::string_view qualifier;  // the word before it, if `::` joins them
    std::string_view tag;        // of a class or an enumeration
    bool is_type = false;
    bool is_enum = false;
    std::size_t at = made.specifiers;
    while (made.kind != Kind::function && !text_.is_any(at, {";", "}", ""})) {
      std::size_t next = text_.after_group(at);
      if (text_.is_any(at, {"__attribute__", "alignas", "decltype", "__declspec", "__typeof__", "static_assert"})) {
        next = text_.after_group(at + 1);
      } else if (text_.is_any(at, {"struct", "class", "union", "enum"})) {
        is_type = true;
        is_enum |= text_[at] == "enum";
      } else if (text_[at] == "operator" && text_[made.specifiers] != "using") {
        if (text_[at - 1] == "::") made.owner = name;
        if (made.owner.empty()) operators_.push_back(position);
        for (next = at + 2; !text_.is_any(next, {"(", ""});) ++next;
        finish_function(made, next);
      } else if (text_.is_word(at)) {
        qualifier = text_[at - 1] == "::" || (text_[at - 1] == "~" && text_[at - 2] == "::") ? name : "";
        name = text_[at];
        if (is_type && tag.empty()) tag = name;
        if (text_[at + 1] == "<") next = after_angles(at + 1);
      } else if (text_[at] == "(" && text_.is_any(at + 1, {"*", "&"})) {
        made.names.push_back(text_[at + 2]);
        next = after_initialiser(at);
      } else if (text_[at] == "(" && text_[made.specifiers] != "typedef" && starts_parameters(at + 1)) {
        if (classes_.contains(qualifier)) made.owner = qualifier;
        if (name != made.owner) made.names = {name};
        finish_function(made, at);
      } else if (text_[at] == "{" && is_type) {
        made.kind = Kind::other;
        if (tag.empty()) tag = text_[next];
        for (std::size_t inner = at + 1; is_enum && inner < next; inner = after_initialiser(inner) + 1)
          made.names.push_back(text_[inner]);
        classes_.insert(tag);
        made.names.push_back(tag);
        if (!is_enum) parse_members(at, tag);
        is_type = false;
      } else if (text_.is_any(at, {"=", "{", "(", "[", ","})) {
        made.names.push_back(name);
        if (text_[at] == "=") next = after_initialiser(at);
        if (made.body == 0 && !text_.is_any(at, {"[", ","})) made.body = at;
      }
      at = next;
    }
    if (made.kind != Kind::function) {
      made.end = std::min(at + 1, text_.size());
      if (made.body == 0) made.body = made.end;
      made.names.push_back(name);
      if (is_type || text_.is_any(made.specifiers, {"typedef", "using", "namespace"})) made.kind = Kind::other;
      // The layout of a class needs all its data.
      if (!owner.empty() || (text_[begin] == "using" && text_[begin + 1] == "namespace")) made.names.clear();
    }
    // An explicit instantiation is never needed, so it gets a name that nothing mentions.
    if (text_.has(made.specifiers, made.specifiers + 2, "template")) made.names = {""};
    found_[position] = made;
    return made.end;
  }

  /// `float x(1)` is a variable.
  [[nodiscard]] bool starts_parameters(std::size_t at) const {
    return text_.is_word(at) || text_.is_any(at, {")", "::", "[", "."});
  }

  /// An operator is needed with the classes of its operands.
  void name_by_operands(Declaration& function) const {
    for (std::size_t at = function.specifiers; at < function.body; ++at) {
      if (classes_.contains(text_[at])) function.names.push_back(text_[at]);
    }
  }

  const Text& text_;
  std::vector<Declaration> found_;
  std::set<std::string_view> classes_;
  std::vector<std::size_t> operators_;  ///< that are no members
};

bool is_call_of_cuda(const Text& text, std::size_t at) {
  if (text[at] == "<") return text[at + 1] == "<" && text[at + 2] == "<" && text[at - 1] != "operator";
  if (text[at + 1] == "::") return text.is_any(at, {"cub", "thrust"});
  if (!text.is_any(at + 1, {"(", "<"})) return false;
  const std::string_view name = text[at];
  return std::ranges::any_of(std::initializer_list<std::string_view>{"cu", "cuda", "cublas", "cudnn", "cufft", "curand",
                                                                     "cusolver", "cusparse", "nccl", "nvrtc"},
                             [&](std::string_view prefix) {
                               return name.size() > prefix.size() && name.starts_with(prefix) &&
                                      absl::ascii_isupper(name[prefix.size()]);
                             });
}

class Marker {
 public:
  Marker(const Text& text, std::span<Declaration> declarations) : text_(text), declarations_(declarations) {
    for (Declaration& declaration : declarations) {
      for (const std::string_view name : declaration.names) named_[name].push_back(&declaration);
      owned_[declaration.owner].push_back(&declaration);
    }
  }

  bool run(const Text& function) {
    // C++ calls these without naming them.
    for (const std::string_view name : {"begin", "end"}) mention(name, false, true);
    for (std::size_t at = 0; at < function.size(); ++at) mention(function[at], false);
    admit_members("");
    while (!pending_.empty()) {
      const Declaration& declaration = *pending_.back();
      pending_.pop_back();
      if (!follow(declaration)) return false;
    }
    return true;
  }

 private:
  void want(Declaration& declaration) {
    wanted_.insert(&declaration);
    if (declaration.is_needed || !present_.contains(declaration.owner)) return;
    // A class would bring the operator that prints it.
    if (declaration.kind == Kind::function && text_.has(declaration.begin, declaration.body, "ostream")) return;
    declaration.is_needed = true;
    pending_.push_back(&declaration);
  }

  void admit_members(std::string_view owner) {
    if (!present_.insert(owner).second) return;
    for (Declaration* member : owned_[owner]) {
      if (member->names.empty() || wanted_.contains(member)) want(*member);
    }
  }

  void mention(std::string_view name, bool may_be_local, bool is_member = false) {
    const auto found = named_.find(name);
    if (found == named_.end()) return;
    for (Declaration* declaration : found->second) {
      const bool is_hidden = declaration->kind == Kind::function ||
                             (declaration->kind == Kind::variable && !text_.is_constant(*declaration));
      if (!(may_be_local && is_hidden) && !(is_member && declaration->owner.empty())) want(*declaration);
    }
  }

  /// Its tokens, without those of its members.
  std::vector<std::size_t> own_positions(const Declaration& declaration) {
    std::vector<std::size_t> positions;
    const Declaration* member = &declaration + 1;
    for (std::size_t at = declaration.begin; at < declaration.end;) {
      while (member != std::to_address(declarations_.end()) && member->begin < at) ++member;
      if (member != std::to_address(declarations_.end()) && member->begin == at) {
        admit_members(member->owner);
        at = member->end;
      } else {
        positions.push_back(at++);
      }
    }
    return positions;
  }

  bool follow(const Declaration& declaration) {
    const bool is_on_device = declaration.kind == Kind::variable && !text_.is_constant(declaration) &&
                              (text_.has_space(declaration, "device") || text_.has_space(declaration, "constant"));
    if (is_on_device || text_.has_space(declaration, "global")) return false;
    const std::vector<std::size_t> positions = own_positions(declaration);
    // What looks like `float sum` or `float* sum` is taken for a local name, wherever it is not called.
    std::set<std::string_view> locals;
    for (const std::size_t at : positions) {
      const std::size_t type = text_.is_any(at - 1, {"*", "&"}) ? at - 2 : at - 1;
      const bool is_declared = text_.is_word(type) && !text_.is_any(type, {"return", "else", "case"});
      if (is_declared && text_[at + 1] != "(") locals.insert(text_[at]);
    }
    for (const std::size_t at : positions) {
      if (is_call_of_cuda(text_, at) && !named_.contains(text_[at])) return false;
      mention(text_[at], locals.contains(text_[at]) && text_[at + 1] != "(", text_[at - 1] == ".");
    }
    return true;
  }

  const Text& text_;
  std::span<Declaration> declarations_;
  std::map<std::string_view, std::vector<Declaration*>> named_;
  std::map<std::string_view, std::vector<Declaration*>> owned_;
  std::set<std::string_view> present_;  ///< the classes that are needed
  std::set<const Declaration*> wanted_;
  std::vector<const Declaration*> pending_;
};

}  // namespace

bool Text::is_any(std::size_t at, std::initializer_list<std::string_view> words) const {
  return std::ranges::find(words, (*this)[at]) != words.end();
}

bool Text::has(std::size_t begin, std::size_t end, std::string_view word) const {
  while (begin < end && (*this)[begin] != word) ++begin;
  return begin < end;
}

std::size_t Text::after_group(std::size_t open) const {
  int depth = 0;
  do {
    if (is_any(open, {"(", "[", "{"})) ++depth;
    if (is_any(open, {")", "]", "}"})) --depth;
    ++open;
  } while (depth > 0 && open < size());
  return open;
}

bool Text::has_space(const Declaration& declaration, std::string_view space) const {
  for (std::size_t at = declaration.begin; at < declaration.body && (*this)[at] != "{"; ++at) {
    if ((*this)[at] == "__attribute__" && (*this)[at + 3] == space) return true;
  }
  return false;
}

bool Text::is_constant(const Declaration& variable) const {
  bool is_constant = false;
  for (std::size_t at = variable.specifiers; at < variable.body; at = after_group(at)) {
    if ((*this)[at] == "constexpr") return true;
    if (is_any(at, {"const", "*", "&"})) is_constant = (*this)[at] == "const";
  }
  return is_constant;
}

std::vector<Declaration> find_declarations(const Text& text) { return Parser(text).run(); }

bool mark_needed(const Text& text, std::span<Declaration> declarations, const Text& function) {
  return Marker(text, declarations).run(function);
}

}  // namespace kerneq::plain
