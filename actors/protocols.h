#pragma once

#include <caf/all.hpp>

#include "actors/messages.h"
#include "support/fields.h"

/// Every protocol. A failed build or run is an ordinary reply; a caf::error means that an actor itself failed.
namespace hone::actors {

/// CAF keeps a request's timer until it expires, even after the answer, so a limit would leak. Requests go only to
/// actors of this node, which always answer. Work for another node goes as a message, and a dispatcher sees to it.
constexpr auto no_timeout = caf::infinite;

/// One compiler. It works on one request at a time.
using BuilderActor = caf::typed_actor<caf::replies_to<BuildRequest>::with<BuildResult>>;

/// One device, likewise.
using DeviceActor = caf::typed_actor<caf::replies_to<RunRequest>::with<RunResult>>;

/// One node's builders and devices. It keeps timing on its CPU apart from the node's other work.
using ExecutorActor =
    caf::typed_actor<caf::replies_to<BuildOrder>::with<BuildReport>, caf::replies_to<RunOrder>::with<RunReport>,
                     // Has an owner's orders reported as dropped, also those that have begun. Repeating it is
                     // harmless.
                     caf::reacts_to<Withdraw>,
                     // Answers once the sender may use the cores: alone, or else beside anything but timing.
                     caf::replies_to<AcquireCores>::with<caf::ok_atom>,
                     // Lets no timing start until the same message has come to end that. Other work goes on.
                     caf::reacts_to<DeferTiming>,
                     // Once for each answer to AcquireCores.
                     caf::reacts_to<ReleaseCores>>;

using PoolActor = caf::typed_actor<
    // Adds a node, under a number that no other has had.
    caf::replies_to<Enrol, ExecutorActor>::with<caf::ok_atom>,
    // Hands the node's work to others. Repeating it is harmless.
    caf::reacts_to<Leave>,
    // Answers an owner's requests as dropped, and frees its credits. Repeating it is harmless.
    caf::reacts_to<DropWork>, caf::replies_to<caf::get_atom>::with<PoolStatus>,
    // From itself: look at the clock.
    caf::reacts_to<caf::tick_atom>>;

using BuilderPoolActor = PoolActor::extend<
    // Answers exactly once, whatever becomes of the nodes.
    caf::replies_to<BuildRequest>::with<BuildResult>,
    // From an executor. One that is late or repeated is ignored.
    caf::reacts_to<BuildReport>>;

using RunnerPoolActor = PoolActor::extend<
    // Answers with some credits once it is the owner's turn, or with none if its work is dropped.
    caf::replies_to<ReserveCredits>::with<Grant>,
    // Gives back credits that no run will use.
    caf::reacts_to<RefundCredits>,
    // From a job that is stuck: others need not wait for it. Repeating it is harmless.
    caf::reacts_to<LendCredits>,
    // Uses one reserved credit, and frees it with the answer. Otherwise these are as for builds.
    caf::replies_to<RunRequest>::with<RunResult>, caf::reacts_to<RunReport>>;

/// What a job needs of the pools. Its plug-ins may stand in for either.
using BuildService = caf::typed_actor<caf::replies_to<BuildRequest>::with<BuildResult>, caf::reacts_to<DropWork>>;
using RunService = caf::typed_actor<caf::replies_to<ReserveCredits>::with<Grant>, caf::reacts_to<RefundCredits>,
                                    caf::replies_to<RunRequest>::with<RunResult>, caf::reacts_to<DropWork>>;
// From themselves: hand over the requests that have come meanwhile.
using PluginBuilderActor = BuildService::extend<caf::reacts_to<caf::flush_atom>>;
using PluginRunnerActor = RunService::extend<caf::reacts_to<caf::flush_atom>>;

/// A model for each of a job's tasks.
using CostModelActor = caf::typed_actor<caf::replies_to<Predict>::with<Scores>,
                                        // Answers at once. A training that is due runs in the background.
                                        caf::replies_to<Train>::with<caf::ok_atom>>;

/// Does the training for a CostModelActor, on a thread of its own.
using TrainerActor = caf::typed_actor<caf::replies_to<Fit>::with<Fitted>>;

/// A thread for the searches of a job's tasks. A job may have several, and asks only one at a time about a task.
using SearchActor = caf::typed_actor<
    // Runs the search callbacks. It comes first, once a task, and answers with the number of records loaded.
    caf::replies_to<Preload>::with<i64>,
    // Takes results in any order, and gives one more round. A short round means that the space has run out.
    // A round of 0 only tells the plug-ins.
    caf::replies_to<Propose>::with<Proposals>>;

/// Works on a whole model, in a process of its own.
using ModelActor = caf::typed_actor<caf::replies_to<ModelRequest>::with<ModelReply>>;

using StoreActor =
    caf::typed_actor<caf::replies_to<FindRecords>::with<RecordPage>, caf::replies_to<FindRecent>::with<RecordPage>,
                     caf::replies_to<FindLatest>::with<RecordPage>, caf::replies_to<ListRecords>::with<RecordPage>,
                     // Answers with how many were new. Repeating it is harmless.
                     caf::replies_to<MergeRecords>::with<i64>,
                     // Stores records and status in one transaction. Repeating it is harmless.
                     caf::replies_to<SaveProgress>::with<caf::ok_atom>,
                     // Adds a job, and answers with its id.
                     caf::replies_to<JobSpec>::with<i64>, caf::replies_to<FindJobs>::with<Jobs>>;

/// One job, for as long as it runs. It exits once its last status is stored.
using JobActor = caf::typed_actor<
    // Ends the search. The best so far is still confirmed. Repeating it is harmless.
    caf::reacts_to<Cancel>,
    // Drops its work and exits as queued, or as cancelled if it has been. Repeating it is harmless.
    caf::reacts_to<Suspend>,
    // From itself: look at the clock.
    caf::reacts_to<caf::tick_atom>>;

/// CAF sees a message as the bytes of its msgpack form. Its own encoding of a double hangs on infinity.
template <class Inspector, WireStruct Message>
typename Inspector::result_type inspect(Inspector& f, Message& message) {
  std::string bytes;
  if constexpr (Inspector::reads_state) {
    bytes = encode(message);
    return f(bytes);
  } else {
    return f(bytes, caf::meta::load_callback([&]() -> caf::error {
               try {
                 message = decode<Message>(bytes);
                 return {};
               } catch (const std::exception&) {
                 return caf::sec::invalid_argument;
               }
             }));
  }
}

}  // namespace hone::actors

CAF_BEGIN_TYPE_ID_BLOCK(between_nodes, caf::first_custom_type_id)
CAF_ADD_TYPE_ID(between_nodes, (hone::actors::BuildOrder))
CAF_ADD_TYPE_ID(between_nodes, (hone::actors::BuildReport))
CAF_ADD_TYPE_ID(between_nodes, (hone::actors::RunOrder))
CAF_ADD_TYPE_ID(between_nodes, (hone::actors::RunReport))
CAF_ADD_TYPE_ID(between_nodes, (hone::actors::Withdraw))
CAF_END_TYPE_ID_BLOCK(between_nodes)

// No node is told of these types, so they need no encoding, and no peer can send one.
#define HONE_LOCAL_MESSAGE(Type) \
  CAF_ADD_TYPE_ID(within_node, (hone::Type)) CAF_ALLOW_UNSAFE_MESSAGE_TYPE(hone::Type)

CAF_BEGIN_TYPE_ID_BLOCK(within_node, caf::id_block::between_nodes::end)
CAF_ADD_TYPE_ID(within_node, (hone::actors::ExecutorActor))
HONE_FOR_EACH(HONE_LOCAL_MESSAGE, BuildRequest, BuildResult, RunRequest, RunResult, ModelRequest, ModelReply,
              JobSpec, RecordPage, Grant, actors::AcquireCores, actors::DeferTiming, actors::ReleaseCores,
              actors::Fit, actors::Fitted, actors::Enrol, actors::Leave, actors::ReserveCredits,
              actors::RefundCredits, actors::LendCredits, actors::DropWork, actors::PoolStatus, actors::Predict,
              actors::Scores, actors::Train, actors::Preload, actors::Propose, actors::Proposals,
              actors::FindRecords, actors::FindRecent, actors::FindLatest, actors::ListRecords,
              actors::MergeRecords, actors::SaveProgress, actors::FindJobs, actors::Jobs, actors::Cancel,
              actors::Suspend)
CAF_END_TYPE_ID_BLOCK(within_node)
