#pragma once

// How an accepted client gets to the handler of async_serve, as a task of the limiter.

#include "limiter/intake.hpp"
#include "limiter/reservation.hpp"

#include <sluice/detail/listener.hpp>

#include <vector>

namespace sluice::detail {

struct accepted_client {
    std::shared_ptr<listener> source;
    std::shared_ptr<dispatcher> sessions;
    connection socket;
};

// In a place that it has already.
void serve_now(accepted_client client, reservation& held);
// As places come free. Those who have sent something go first, since each of the others may hold a place for a while in
// silence, and the drain's time is short.
void serve_in_turn(std::vector<accepted_client> clients, intake& line) noexcept;

} // namespace sluice::detail
