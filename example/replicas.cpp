// Asks every replica at once and takes the first answer. invoke_any passes over the one that fails, and stops the one
// that hangs.

#include <sluice/executor_service.hpp>
#include <sluice/this_task.hpp>

#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

using namespace std::chrono_literals;

namespace {

// Stands in for a blocking call to another machine.
struct query {
    std::string replica;
    std::chrono::milliseconds latency;
    bool healthy = true;

    std::string operator()() const {
        if (!sluice::this_task::sleep_for(latency))
            throw std::runtime_error(replica + " was abandoned");
        if (!healthy)
            throw std::runtime_error(replica + " is down");
        return "42, from " + replica;
    }
};

} // namespace

int main() {
    const std::vector<query> queries = {
        {.replica = "north", .latency = 1h},
        {.replica = "east", .latency = 1ms, .healthy = false},
        {.replica = "west", .latency = 50ms},
    };

    // The calls block rather than compute, so each needs a thread, however few CPUs there are.
    auto pool = sluice::make_cached_thread_pool();
    try {
        std::cout << pool.invoke_any(queries, 10s) << '\n';
    } catch (const std::exception& e) {
        std::cerr << "replicas: no answer: " << e.what() << '\n';
        return 1;
    }
}
