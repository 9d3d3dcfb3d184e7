#pragma once

#include <caf/all.hpp>
#include <chrono>

#include "actors/messages.h"

namespace hone::actors {

/// CAF sees a message as the bytes of its msgpack form. Its own encoding of a double hangs on infinity.
template <class Inspector, WireStruct Message>
typename Inspector::result_type inspect(Inspector& f, Message& message) {
  std::string bytes;
  if constexpr (Inspector::reads_state) {
    bytes = encode(message);
    return f(bytes);
  } else {
    return f(bytes, caf::meta::load_callback([&] {
               message = decode<Message>(bytes);
               return caf::error();
             }));
  }
}

}  // namespace hone::actors

namespace hone {
using actors::inspect;
}

CAF_BEGIN_TYPE_ID_BLOCK(hone, caf::first_custom_type_id)
CAF_ADD_TYPE_ID(hone, (hone::BuildRequest))
CAF_ADD_TYPE_ID(hone, (hone::BuildResult))
CAF_ADD_TYPE_ID(hone, (hone::RunRequest))
CAF_ADD_TYPE_ID(hone, (hone::RunResult))
CAF_ADD_TYPE_ID(hone, (hone::JobSpec))
CAF_ADD_TYPE_ID(hone, (hone::JobStatus))
CAF_ADD_TYPE_ID(hone, (hone::RecordPage))
CAF_ADD_TYPE_ID(hone, (hone::actors::AcquireCores))
CAF_ADD_TYPE_ID(hone, (hone::actors::ReleaseCores))
CAF_ADD_TYPE_ID(hone, (hone::actors::ReserveCredits))
CAF_ADD_TYPE_ID(hone, (hone::actors::RefundCredits))
CAF_ADD_TYPE_ID(hone, (hone::actors::DropWork))
CAF_ADD_TYPE_ID(hone, (hone::actors::PoolStatus))
CAF_ADD_TYPE_ID(hone, (hone::actors::Predict))
CAF_ADD_TYPE_ID(hone, (hone::actors::Scores))
CAF_ADD_TYPE_ID(hone, (hone::actors::Train))
CAF_ADD_TYPE_ID(hone, (hone::actors::Preload))
CAF_ADD_TYPE_ID(hone, (hone::actors::Propose))
CAF_ADD_TYPE_ID(hone, (hone::actors::Proposals))
CAF_ADD_TYPE_ID(hone, (hone::actors::FindRecords))
CAF_ADD_TYPE_ID(hone, (hone::actors::ListRecords))
CAF_ADD_TYPE_ID(hone, (hone::actors::MergeRecords))
CAF_ADD_TYPE_ID(hone, (hone::actors::SaveProgress))
CAF_ADD_TYPE_ID(hone, (hone::actors::FindJobs))
CAF_ADD_TYPE_ID(hone, (hone::actors::Jobs))
CAF_ADD_TYPE_ID(hone, (hone::actors::AwaitJob))
CAF_ADD_TYPE_ID(hone, (hone::actors::Cancel))
CAF_END_TYPE_ID_BLOCK(hone)

/// Every protocol. A failed build or run is an ordinary reply; a caf::error means that an actor itself failed.
namespace hone::actors {

/// CAF does not notice a dropped promise, so even a request that may wait long in a queue has a limit.
constexpr std::chrono::minutes patience{24 * 60};

/// Keeps timing apart from the node's other work.
using CoresActor = caf::typed_actor<
    // Answers once the cores are the sender's: alone for timing, or else with others that are not timing.
    caf::replies_to<AcquireCores>::with<caf::ok_atom>,
    // Once for each answer.
    caf::reacts_to<ReleaseCores>>;

/// One compiler. It works on one request at a time.
using BuilderActor = caf::typed_actor<caf::replies_to<BuildRequest>::with<BuildResult>>;

/// One device, likewise.
using DeviceActor = caf::typed_actor<caf::replies_to<RunRequest>::with<RunResult>>;

using PoolActor = caf::typed_actor<
    // Answers an owner's queued requests as dropped. Repeating it is harmless.
    caf::reacts_to<DropWork>, caf::replies_to<caf::get_atom>::with<PoolStatus>>;

using BuilderPoolActor = PoolActor::extend<caf::replies_to<BuildRequest>::with<BuildResult>>;

using RunnerPoolActor = PoolActor::extend<
    // Answers, first come first served, once that many credits are free. They are then the sender's.
    caf::replies_to<ReserveCredits>::with<caf::ok_atom>,
    // Gives back credits that no run will use.
    caf::reacts_to<RefundCredits>,
    // Uses one reserved credit, and frees it with the answer.
    caf::replies_to<RunRequest>::with<RunResult>>;

using CostModelActor = caf::typed_actor<caf::replies_to<Predict>::with<Scores>,
                                        // Answers once any training is done.
                                        caf::replies_to<Train>::with<caf::ok_atom>>;

/// The search of one task.
using SearchActor = caf::typed_actor<
    // Runs the search callbacks. It comes first, once, and answers with the number of records loaded.
    caf::replies_to<Preload>::with<i64>,
    // Takes results in any order, and gives one more round. A short round means that the space has run out.
    caf::replies_to<Propose>::with<Proposals>>;

using StoreActor =
    caf::typed_actor<caf::replies_to<FindRecords>::with<RecordPage>, caf::replies_to<ListRecords>::with<RecordPage>,
                     // Answers with how many were new. Repeating it is harmless.
                     caf::replies_to<MergeRecords>::with<i64>,
                     // Stores records and status in one transaction. Repeating it is harmless.
                     caf::replies_to<SaveProgress>::with<caf::ok_atom>,
                     // Adds a job, and answers with its id.
                     caf::replies_to<JobSpec>::with<i64>, caf::replies_to<FindJobs>::with<Jobs>>;

/// One job. It exits once it has ended and its last status is stored.
using JobActor = caf::typed_actor<
    // Answers when the job ends, or after the given time if that is sooner.
    caf::replies_to<AwaitJob>::with<JobStatus>,
    // Ends the search. The best so far is still confirmed. Repeating it is harmless.
    caf::reacts_to<Cancel>,
    // From itself: look at the clock.
    caf::reacts_to<caf::tick_atom>>;

}  // namespace hone::actors
