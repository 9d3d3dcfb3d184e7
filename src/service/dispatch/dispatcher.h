#pragma once

#include <cmath>
#include <functional>
#include <list>
#include <optional>
#include <utility>

#include "service/dispatch/work.h"

namespace hone {

struct MemberStatus {
  Offer offer;
  int load = 0;  ///< Requests that it holds.
  i64 done = 0;
  double busy_seconds = 0;
  std::string set_aside;  ///< Why it gets no work just now, or empty.
};

/// Queues builds or runs, and gives each to the least loaded node that can serve it. Nodes may vanish, hang or be
/// faulty, yet every request is answered exactly once. Each assignment has a new ticket, so a late or repeated
/// reply matches nothing. A failed request is tried on a second node; if it works there, the first is set aside for
/// a while. The caller supplies the time and delivers the messages, so tests can simulate a whole cluster.
template <class Work>
class Dispatcher {
 public:
  using Request = typename Work::Request;
  using Result = typename Work::Result;

  struct Callbacks {
    std::function<void(i64 node, i64 ticket, const Request&)> hand_out;
    /// The node is to give up an owner's work, or with no owner all of it.
    std::function<void(i64 node, std::optional<i64> owner)> withdraw;
    std::function<void()> members_changed;
  };

  explicit Dispatcher(Callbacks callbacks) : callbacks_(std::move(callbacks)) {}

  void enrol(i64 node, const Offer& offer) {
    if (Work::capacity(offer) == 0) return;
    members_[node].status.offer = offer;
    callbacks_.members_changed();
  }

  void leave(i64 node) {
    take_back(node);
    if (members_.erase(node) > 0) callbacks_.members_changed();
  }

  void submit(Request request, std::function<void(Result)> answer) {
    queue_.push_back({std::move(request), std::move(answer)});
  }

  /// Answers all of an owner's requests as dropped, without waiting for any node.
  void drop(i64 owner) {
    queue_.remove_if([&](Entry& entry) {
      if (entry.request.owner == owner) entry.answer(Work::dropped());
      return entry.request.owner == owner;
    });
    for (auto& [node, member] : members_) {
      bool holds_any = false;
      for (auto& [ticket, entry] : member.tickets) {
        if (entry.request.owner != owner || !entry.answer) continue;
        // The ticket stays until the node replies, since it takes up room there.
        std::exchange(entry.answer, nullptr)(Work::dropped());
        holds_any = true;
      }
      if (holds_any) callbacks_.withdraw(node, owner);
    }
  }

  void complete(i64 ticket, Result result, double now) {
    const auto holder =
        std::ranges::find_if(members_, [&](auto& each) { return each.second.tickets.contains(ticket); });
    if (holder == members_.end()) return;
    Entry entry = std::move(holder->second.tickets.extract(ticket).mapped());
    if (!entry.answer) return;
    if (Work::was_dropped(result)) return queue_.push_front(std::move(entry));
    MemberStatus& status = holder->second.status;
    ++status.done;
    status.busy_seconds += result.seconds;
    result.node = status.offer.node;
    if (Work::failure_of(result) && !entry.first_verdict) {
      // The fault may be the node's, so another gets to try.
      entry.suspect = holder->first;
      entry.first_verdict = std::move(result);
      return queue_.push_front(std::move(entry));
    }
    if (entry.first_verdict && !Work::failure_of(result))
      set_aside(entry.suspect,
                "it failed where " + result.node + " did not: " + *Work::failure_of(*entry.first_verdict), now);
    entry.answer(std::move(result));
  }

  /// Takes work from nodes that have had it for too long, and gives those that were set aside another chance.
  void look_at_clock(double now) {
    for (auto& [node, member] : members_) {
      if (!member.usable() && now >= member.aside_until) {
        member.status.set_aside.clear();
        callbacks_.members_changed();
      }
      if (std::ranges::any_of(member.tickets, [&](auto& each) { return each.second.due < now; }))
        set_aside(node, "it did not answer", now);
    }
  }

  /// Call this after every change.
  void dispatch(double now) {
    queue_.remove_if([&](Entry& entry) { return place(entry, now); });
  }

  bool needs_clock() const {
    return std::ranges::any_of(members_,
                               [](auto& each) { return !each.second.usable() || !each.second.tickets.empty(); });
  }

  int queued() const { return count_of(queue_); }

  std::vector<MemberStatus> members() const {
    std::vector<MemberStatus> all;
    for (const auto& [node, member] : members_) all.emplace_back(member.status).load = count_of(member.tickets);
    return all;
  }

 private:
  /// After so many lost nodes, the request itself is probably what crashes them, so it fails.
  static constexpr int most_handouts = 10;

  struct Entry {
    Request request;
    std::function<void(Result)> answer;
    int handouts = 0;
    double due = 0;
    std::optional<Result> first_verdict;
    i64 suspect = -1;
  };

  struct Member {
    MemberStatus status;
    std::map<i64, Entry> tickets;
    int strikes = 0;
    double aside_until = 0;

    bool usable() const { return status.set_aside.empty(); }
    double crowding() const { return (count_of(tickets) + 1.0) / Work::width(status.offer); }
  };

  /// Says whether the entry has left the queue.
  bool place(Entry& entry, double now) {
    bool anyone_could = false;
    std::pair<const i64, Member>* chosen = nullptr;
    for (auto& each : members_) {
      const Member& member = each.second;
      if (each.first == entry.suspect || !member.usable() || !Work::fits(member.status.offer, entry.request))
        continue;
      anyone_could = true;
      if (count_of(member.tickets) >= Work::capacity(member.status.offer)) continue;
      if (!chosen || member.crowding() < chosen->second.crowding()) chosen = &each;
    }
    if (entry.first_verdict && !anyone_could) {
      entry.answer(std::move(*entry.first_verdict));
    } else if (entry.handouts == most_handouts) {
      entry.answer(Work::broken("every node that was given it was lost"));
    } else if (chosen) {
      auto& tickets = chosen->second.tickets;
      ++entry.handouts;
      entry.due = now + (count_of(tickets) + 1) * Work::timeout_seconds(entry.request);
      Work::address(entry.request, chosen->second.status.offer);
      callbacks_.hand_out(chosen->first, ++last_ticket_, entry.request);
      tickets.emplace(last_ticket_, std::move(entry));
    } else {
      return false;
    }
    return true;
  }

  void take_back(i64 node) {
    const auto found = members_.find(node);
    if (found == members_.end()) return;
    const auto newer = queue_.begin();
    for (auto& [ticket, entry] : std::exchange(found->second.tickets, {})) {
      if (entry.answer) queue_.insert(newer, std::move(entry));
    }
  }

  /// For a minute, and then twice as long each time, up to about an hour.
  void set_aside(i64 node, std::string why, double now) {
    const auto found = members_.find(node);
    if (found == members_.end() || !found->second.usable()) return;
    Member& member = found->second;
    member.status.set_aside = std::move(why);
    member.aside_until = now + std::ldexp(60.0, std::min(member.strikes++, 6));
    take_back(node);
    callbacks_.withdraw(node, std::nullopt);
    callbacks_.members_changed();
  }

  Callbacks callbacks_;
  std::map<i64, Member> members_;
  std::list<Entry> queue_;
  i64 last_ticket_ = 0;
};

}  // namespace hone
