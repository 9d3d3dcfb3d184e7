#include "service/store/sqlite.h"

#include <sqlite3.h>

#include "support/errors.h"
#include "support/shell.h"

namespace hone {

i64 Sqlite::Row::integer() { return sqlite3_column_int64(statement_, column_++); }
double Sqlite::Row::real() { return sqlite3_column_double(statement_, column_++); }

std::string Sqlite::Row::text() {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
  return {bytes, bytes + sqlite3_column_bytes(statement_, column_++)};
}

Sqlite::Sqlite(const std::filesystem::path& path) : path_(path), connection_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open(path.c_str(), &opened);
  connection_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, 5000);
}

void Sqlite::check(int status) const {
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) {
    const std::filesystem::path name = std::filesystem::path(path_).filename();
    const std::filesystem::path aside = std::filesystem::path(path_).replace_filename("damaged");
    // Its journal has to move with it. `.recover` would be shorter, but fails in Debian 12's sqlite3.
    throw runtime_failure(
        "{0} is damaged: {1}. Run 'hone stop', and move it aside to start with an empty one: "
        "mkdir {2} && mv {3}* {2} ; this then saves what can still be read: "
        "sqlite3 {4} .dump \"SELECT 'PRAGMA user_version=' || user_version FROM pragma_user_version\" "
        "| sed s/^ROLLBACK/COMMIT/ | sqlite3 {3}",
        path_, sqlite3_errmsg(connection_.get()), shell_word(aside.string()), shell_word(path_),
        shell_word((aside / name).string()));
  }
  if (status != SQLITE_OK && status != SQLITE_DONE)
    throw std::runtime_error(path_ + ": " + sqlite3_errmsg(connection_.get()));
}

i64 Sqlite::run(const std::string& sql, const std::vector<Value>& parameters,
                const std::function<void(Row)>& on_row) {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int position = 0;
  for (const Value& value : parameters) {
    ++position;
    if (const auto* integer = std::get_if<i64>(&value)) check(sqlite3_bind_int64(statement, position, *integer));
    if (const auto* real = std::get_if<double>(&value)) check(sqlite3_bind_double(statement, position, *real));
    if (const auto* text = std::get_if<std::string>(&value)) {
      check(sqlite3_bind_text(statement, position, text->data(), count_of(*text), SQLITE_STATIC));
    }
  }
  int status = sqlite3_step(statement);
  for (; status == SQLITE_ROW; status = sqlite3_step(statement)) {
    if (on_row) on_row(Row(statement));
  }
  check(status);
  return sqlite3_changes64(connection_.get());
}

void Sqlite::run_script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Sqlite::transaction(const std::function<void()>& body) {
  run_script("BEGIN IMMEDIATE");
  try {
    body();
    run_script("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace hone
