#pragma once

// How an accepted client gets to the handler of async_serve, as a task of the limiter.

#include "limiter/intake.hpp"

#include <sluice/detail/listener.hpp>
#include <sluice/detail/reservation.hpp>

namespace sluice::detail {

struct accepted_client {
    std::shared_ptr<listener> source;
    std::shared_ptr<limiter_core> sessions;
    connection socket;
};

// In a place that it has already.
void serve_now(accepted_client client, reservation& held);
// As soon as a place comes free.
void serve_in_turn(accepted_client client, intake& line);

} // namespace sluice::detail
