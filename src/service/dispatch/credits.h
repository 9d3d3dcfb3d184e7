#pragma once

#include <deque>
#include <functional>

#include "service/dispatch/offer.h"

namespace hone {

struct Grant {
  int credits = 0;
  int devices = 0;  ///< How many can serve the job.
};

/// Flow control between jobs and devices. Each device offers a fixed number of credits. A job needs one to propose
/// a candidate, and holds it until that has been built and run, so no queue can grow without bound. The job that
/// has used the least device time is served first, which gives jobs equal time however long their trials are.
class Credits {
 public:
  using Answer = std::function<void(Grant)>;

  /// Credits that are out stay valid, even if their device has gone.
  void set_devices(std::vector<Offer> devices);
  /// Answers with 1 to `most` credits, once it is the owner's turn.
  void reserve(i64 owner, const Need& need, int most, Answer answer);
  void refund(i64 owner, int count);
  /// Frees one credit, whose run has kept a device for so long.
  void spend(i64 owner, double seconds);
  /// Lets others use an owner's credits too, until it next reserves, refunds or spends one.
  void lend(i64 owner);
  /// Frees all of an owner's credits, and answers its reservations with none.
  void close(i64 owner);

  int in_use() const;

 private:
  struct Account {
    Need need;
    int held = 0;
    bool lends = false;
    double used_seconds = 0;
    double run_seconds = 0.01;  ///< A moving average.
    std::deque<std::pair<int, Answer>> waiting;
    Grant supply;

    double committed_seconds() const { return used_seconds + held * run_seconds; }
  };

  Grant supply_for(const Need& need) const;
  /// Of the others that are using the same kind of device. Infinite if there are none.
  double least_committed_beside(const Account& account) const;
  int allowance_of(const Account& account) const;
  void grant();

  std::vector<Offer> devices_;
  std::map<i64, Account> accounts_;
};

}  // namespace hone
