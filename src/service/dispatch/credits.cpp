#include "service/dispatch/credits.h"

#include <cmath>

#include "support/ranges.h"

namespace hone {
namespace {

/// How far one job may get ahead of another on each device. Less would make batches short.
constexpr double lead_seconds = 0.25;
/// Even a trial that fails at once is charged this much, or its job would always be served first.
constexpr double shortest_run_seconds = 2e-3;

}  // namespace

void Credits::set_devices(std::vector<Offer> devices) {
  devices_ = std::move(devices);
  for (auto& [owner, account] : accounts_) account.supply = supply_for(account.need);
  grant();
}

void Credits::reserve(i64 owner, const Need& need, int most, Answer answer) {
  Account& account = accounts_.try_emplace(owner, Account{.need = need, .supply = supply_for(need)}).first->second;
  // A job that was idle must not save up device time, and then starve the others while it catches up.
  const double least = least_committed_beside(account);
  if (account.held == 0 && account.waiting.empty() && std::isfinite(least))
    account.used_seconds = std::max(account.used_seconds, least - lead_seconds * account.supply.devices);
  account.lends = false;
  account.waiting.emplace_back(most, std::move(answer));
  grant();
}

void Credits::refund(i64 owner, int count) {
  if (const auto found = accounts_.find(owner); found != accounts_.end()) {
    found->second.held -= count;
    found->second.lends = false;
  }
  grant();
}

void Credits::lend(i64 owner) {
  if (const auto found = accounts_.find(owner); found != accounts_.end())
    found->second.lends = found->second.waiting.empty();
  grant();
}

void Credits::spend(i64 owner, double seconds) {
  if (const auto found = accounts_.find(owner); found != accounts_.end()) {
    seconds = std::max(seconds, shortest_run_seconds);
    found->second.used_seconds += seconds;
    found->second.run_seconds += (seconds - found->second.run_seconds) / 4;
  }
  refund(owner, 1);
}

void Credits::close(i64 owner) {
  if (const auto closed = accounts_.extract(owner)) {
    for (const auto& [most, answer] : closed.mapped().waiting) answer({});
  }
  grant();
}

int Credits::in_use() const {
  return sum_of<int>(accounts_, [](const auto& entry) { return entry.second.held; });
}

Grant Credits::supply_for(const Need& need) const {
  Grant supply;
  for (const Offer& device : devices_) {
    if (device.meets(need)) supply = {supply.credits + device.credits, supply.devices + 1};
  }
  return supply;
}

double Credits::least_committed_beside(const Account& account) const {
  double least = INFINITY;
  for (const auto& [owner, other] : accounts_) {
    const bool active = other.supply.devices > 0 && !other.lends && (other.held > 0 || !other.waiting.empty());
    if (&other != &account && active && other.need.kind == account.need.kind)
      least = std::min(least, other.committed_seconds());
  }
  return least;
}

int Credits::allowance_of(const Account& account) const {
  int taken = 0;
  for (const auto& [owner, other] : accounts_)
    taken += other.need.kind == account.need.kind && !other.lends ? other.held : 0;
  const Grant of_kind = supply_for({account.need.kind});
  const int unused = std::min(of_kind.credits - taken, account.supply.credits - account.held);
  const double room =
      least_committed_beside(account) + lead_seconds * account.supply.devices - account.committed_seconds();
  // A job may exceed its fair share if a device would otherwise be idle.
  const double fair = std::max<double>(std::ceil(room / account.run_seconds), of_kind.devices - taken);
  return static_cast<int>(std::max(0.0, std::min<double>(unused, fair)));
}

void Credits::grant() {
  for (;;) {
    Account* next = nullptr;
    for (auto& [owner, account] : accounts_) {
      if (account.waiting.empty() || (next && next->committed_seconds() <= account.committed_seconds())) continue;
      if (allowance_of(account) > 0) next = &account;
    }
    if (!next) return;
    const int count = std::min(next->waiting.front().first, allowance_of(*next));
    const Answer answer = std::move(next->waiting.front().second);
    next->waiting.pop_front();
    next->held += count;
    answer({count, next->supply.devices});
  }
}

}  // namespace hone
