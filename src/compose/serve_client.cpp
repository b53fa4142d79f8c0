#include "compose/serve_client.hpp"

#include "limiter/dispatcher.hpp"
#include "limiter/permit_job.hpp"
#include "platform/socket.hpp"
#include "task/serial_queue.hpp"

#include <boost/asio/post.hpp>

namespace sluice::detail {
namespace {

namespace asio = boost::asio;

task coroutine_task(accepted_client& client) {
    return make_futureless_job([source = std::move(client.source), socket = std::move(client.socket)]() mutable {
        return source->serve(std::move(socket));
    });
}

// `lane` is the executor of the permit's place.
void post_callback(accepted_client client, const asio::any_io_executor& lane, permit granted) {
    if (!lane) // the limiter has been destroyed
        return;
    // A loop with one thread is serial already, and a strand would cost every operation of the connection.
    std::unique_lock lock(client.sessions->state.lock);
    const bool is_serial = client.sessions->state.lanes.has_serial_loops();
    lock.unlock();
    const asio::any_io_executor executor =
        is_serial ? asio::prefer(lane, asio::execution::blocking.possibly) : serial_queue::make_strand(lane);
    asio::post(executor, [client = std::move(client), executor, granted = std::move(granted)]() mutable {
        try {
            // As with a task, none begins after shutdown_now().
            if (granted && client.sessions->state.parts.control.state() < run_state::stop)
                client.source->serve(std::move(client.socket), executor, std::move(granted));
        } catch (...) {
            client.sessions->state.parts.report(std::current_exception());
        }
    });
}

// Keeps a client until its permit has been granted or dropped, which may be on any thread.
class awaiting_permit final : public job_waiter {
public:
    awaiting_permit(accepted_client client, permit_job& wanted) noexcept
        : job_waiter(milestone::finished), client_(std::move(client)), wanted_(&wanted) {}

private:
    void wake() noexcept override {
        const std::unique_ptr<awaiting_permit> self(this);
        const std::shared_ptr<dispatcher> sessions = client_.sessions;
        permit granted = permit_job::await(*wanted_);
        try {
            if (const call_guard::pass context_exists(sessions->state.watch->executor_guard());
                context_exists && granted)
                post_callback(std::move(client_), sessions->state.executor(wanted_->lane()), std::move(granted));
        } catch (...) {
            sessions->state.parts.report(std::current_exception());
        }
    }

    accepted_client client_;
    const boost::intrusive_ptr<permit_job> wanted_;
};

void line_up(accepted_client client, intake& line) {
    if (client.source->has_coroutine_handler())
        return line.add(coroutine_task(client));
    const boost::intrusive_ptr<permit_job> wanted(new permit_job);
    task t = to_first_task(*wanted);
    wanted->attach(*new awaiting_permit(std::move(client), *wanted));
    line.add(std::move(t));
}

} // namespace

void serve_now(accepted_client client, reservation& held) {
    if (client.source->has_coroutine_handler())
        return held.run(coroutine_task(client));
    const asio::any_io_executor lane = held.executor();
    post_callback(std::move(client), lane, held.to_permit());
}

void serve_in_turn(std::vector<accepted_client> clients, intake& line) noexcept {
    for (const bool takes_silent : {false, true}) {
        for (accepted_client& client : clients) {
            if (!client.source || !(takes_silent || client.socket.has_input()))
                continue;
            const std::shared_ptr<dispatcher> sessions = client.sessions;
            try {
                line_up(std::move(client), line);
            } catch (...) {
                sessions->state.parts.report(std::current_exception());
            }
        }
    }
}

connection::~connection() {
    if (descriptor_ != -1)
        platform::close_socket(descriptor_);
}

bool connection::has_input() const noexcept {
    return platform::is_readable(descriptor_);
}

connection listener::accept(boost::system::error_code& error) {
    return connection(platform::accept_client(native_handle(), error));
}

} // namespace sluice::detail
