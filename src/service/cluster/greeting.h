#pragma once

#include "service/cluster/tls_link.h"
#include "service/dispatch/offer.h"

/// The first line in each direction of a link, before any of CAF's bytes. It is JSON, and keeps its form in every
/// version, so that nodes that cannot work together can still say so.
namespace hone {

/// Raise this with any change to the messages between nodes.
constexpr int cluster_protocol_version = 4;

/// The worker's side. Throws Refusal, or std::runtime_error if it may try again.
void introduce(TlsLink& link, const Offer& offer);

/// The coordinator's side. Throws Refusal for what the worker is to be told.
Offer hear_introduction(TlsLink& link);
void welcome(TlsLink& link);
void turn_away(TlsLink& link, const std::string& reason, bool for_good);

}  // namespace hone
