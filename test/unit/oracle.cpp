// Replays data/java_pool.trace, which was recorded from Java 17's ThreadPoolExecutor. data/README.md has the format.

#include "support/support.hpp"

#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

using namespace test;

BOOST_AUTO_TEST_SUITE(oracle)

class replay {
public:
    replay(const std::string& header, bool lockfree) : service_(settings(header, lockfree)) {}
    ~replay() { service_.shutdown_now(); }

    // Performs an operation. A submit's result is known only once the pool is at rest.
    void perform(const std::string& line) {
        std::istringstream in(line);
        std::string op;
        int n = 0;
        in >> op >> op >> n;
        result_ = "ok";
        submitted_ = -1;
        if (op == "submit")
            submit(n);
        else if (op == "release")
            tasks_.at(n).released.set();
        else if (op == "prestart_one")
            result_ = std::to_string(static_cast<int>(service_.prestart_core_thread()));
        else if (op == "prestart_all")
            result_ = std::to_string(service_.prestart_all_core_threads());
        else if (op == "set_core")
            service_.set_core_threads(n);
        else if (op == "set_max")
            service_.set_max_threads(n);
        else if (op == "shutdown")
            service_.shutdown();
        else
            hand_back();
    }

    std::string result() {
        if (submitted_ < 0)
            return result_;
        const entry& e = tasks_.at(submitted_);
        if (e.ran_on_caller)
            return "caller_ran";
        if (e.future.error())
            return "discarded";
        for (auto& [id, other] : tasks_) {
            if (other.future.valid() && other.future.error() == errc::evicted && !std::exchange(other.reported, true))
                return "evicted:" + std::to_string(id);
        }
        return e.running ? "started" : "queued";
    }

    std::string state() const {
        const sluice::statistics s = service_.stats();
        std::vector<int> running;
        for (const auto& [id, e] : tasks_) {
            if (e.running)
                running.push_back(id);
        }
        std::ostringstream out;
        out << "state pool " << s.threads << " active " << s.active << " queued " << s.queued << " completed "
            << s.completed << " largest " << s.largest_threads << " tasks " << s.task_count() << " is_shutdown "
            << service_.is_shutdown() << " is_terminated " << service_.is_terminated() << " running " << list(running);
        return adds_up(s) ? out.str() : "counters that do not add up";
    }

private:
    struct entry {
        event released;
        std::atomic<bool> running{false};
        bool ran_on_caller = false;
        bool reported = false;
        sluice::future<void> future;
    };

    static sluice::options settings(const std::string& header, bool lockfree) {
        std::istringstream in(header);
        std::string word;
        std::string kind;
        std::string policy;
        int core = 0;
        int max = 0;
        int capacity = 0;
        in >> word >> word >> word >> core >> word >> max >> word >> kind >> capacity >> word >> policy;
        const std::map<std::string, sluice::queue> queues = {
            {"unbounded", sluice::queue::unbounded()},
            {"handoff", sluice::queue::handoff()},
            {"bounded", lockfree ? sluice::queue::lockfree(capacity) : sluice::queue::bounded(capacity)}};
        const std::map<std::string, sluice::rejection_handler> policies = {
            {"abort", sluice::reject::abort},
            {"discard", sluice::reject::discard},
            {"discard_oldest", sluice::reject::discard_oldest},
            {"caller_runs", sluice::reject::caller_runs}};
        return {.core_threads = core,
                .max_threads = max,
                .keep_alive = 1h,
                .queue = queues.at(kind),
                .on_reject = policies.at(policy)};
    }

    static std::string list(const std::vector<int>& ids) {
        std::string text = std::to_string(ids.size());
        for (const int id : ids)
            text += ' ' + std::to_string(id);
        return text;
    }

    void submit(int id) {
        entry& e = tasks_[id];
        try {
            e.future =
                service_.submit([this, &e, id, caller = std::this_thread::get_id()](const std::stop_token& stop) {
                    if (std::this_thread::get_id() == caller) {
                        e.ran_on_caller = true;
                        ran_here_.push_back(id);
                    } else {
                        e.running = true;
                        e.released.wait(stop);
                        e.running = false;
                    }
                });
            submitted_ = id;
        } catch (const sluice::rejected_error&) {
            result_ = "rejected";
        }
    }

    // The tasks say which they are by being run.
    void hand_back() {
        ran_here_.clear();
        for (sluice::task& t : service_.shutdown_now())
            t();
        result_ = list(ran_here_);
    }

    std::map<int, entry> tasks_;
    std::vector<int> ran_here_;
    std::string result_;
    int submitted_ = -1;
    sluice::executor_service service_;
};

int replay_all(bool lockfree) {
    std::ifstream trace(std::filesystem::path(__FILE__).parent_path() / "../data/java_pool.trace");
    int scenarios = 0;
    for (std::string header; std::getline(trace, header);) {
        if (!header.starts_with("scenario") || (lockfree && header.find(" bounded") == std::string::npos))
            continue;
        replay pool(header, lockfree);
        for (std::string op, result, state; std::getline(trace, op) && op != "end";) {
            std::getline(std::getline(trace, result), state);
            BOOST_TEST_INFO_SCOPE(header << ": " << op);
            pool.perform(op);
            std::string seen = pool.state();
            for (const auto limit = std::chrono::steady_clock::now() + 30s;
                 seen != state && std::chrono::steady_clock::now() < limit; seen = pool.state())
                std::this_thread::sleep_for(20us);
            BOOST_REQUIRE_EQUAL(seen, state);
            BOOST_REQUIRE_EQUAL("result " + pool.result(), result);
        }
        ++scenarios;
    }
    return scenarios;
}

BOOST_AUTO_TEST_CASE(every_scenario_matches_java) {
    BOOST_CHECK_EQUAL(replay_all(false), 200);
}

BOOST_AUTO_TEST_CASE(the_bounded_scenarios_match_on_lockfree) {
    BOOST_CHECK_GE(replay_all(true), 80);
}

BOOST_AUTO_TEST_SUITE_END()
