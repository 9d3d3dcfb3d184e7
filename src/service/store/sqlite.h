#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <variant>
#include <vector>

#include "support/arithmetic.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hone {

/// A connection. Failures throw std::runtime_error.
class Sqlite {
 public:
  using Value = std::variant<std::nullptr_t, i64, double, std::string>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    // Each takes the next column.
    i64 integer();
    double real();
    std::string text();

   private:
    sqlite3_stmt* statement_;
    int column_ = 0;
  };

  explicit Sqlite(const std::filesystem::path& path);

  /// Runs one statement, and gives the number of rows that it changed.
  i64 run(const std::string& sql, const std::vector<Value>& parameters = {},
          const std::function<void(Row)>& on_row = {});
  void run_script(const std::string& sql);
  void transaction(const std::function<void()>& body);

 private:
  void check(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace hone
