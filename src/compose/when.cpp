// when_all() and when_any().

#include "compose/dependency.hpp"
#include "task/run.hpp"

#include <algorithm>
#include <vector>

namespace sluice::detail {
namespace {

// The first input that fails decides a when_all, and the first that succeeds a when_any. Otherwise the last one does.
class race final : public dependency {
public:
    // `transfer` is null for when_all.
    race(job& result, std::size_t inputs, value_transfer transfer)
        : dependency(result), inputs_(inputs), transfer_(transfer), pending_(inputs) {}

    void begin(std::span<outcome_reader* const> readers) noexcept {
        for (std::size_t i = 0; i < inputs_.size(); ++i)
            inputs_[i].hold(*readers[i]);
        for (input& in : inputs_) {
            if (transfer_) // when_any is there to pass over failures
                in.source().outcome.mark_read();
        }
        for (input& in : inputs_)
            in.wait(*this);
        if (inputs_.empty())
            gather();
        watch_result();
    }

private:
    void on_settled(input& in) noexcept override {
        const bool succeeded = in.source().outcome.succeeded();
        const bool decides_early = succeeded == (transfer_ != nullptr);
        if (decides_early ? is_decided_.exchange(true) : pending_.fetch_sub(1) != 1)
            return;
        // Before the result settles, so that whoever waits for it finds the rest cancelled. Newest first: stopping a
        // running task frees its worker, which must not find a queued one still there.
        for (auto other = inputs_.rbegin(); decides_early && other != inputs_.rend(); ++other)
            other->source().cancel(errc::cancelled, true);
        inherit_failures(in);
        if (!succeeded)
            pass_failure(in);
        else if (transfer_)
            pass_value(in, transfer_);
        else
            gather();
    }

    void gather() noexcept {
        silent_observer observer;
        run_job(result(), nullptr, observer);
    }

    void on_result_finished() noexcept override {
        std::for_each(inputs_.rbegin(), inputs_.rend(), [this](input& in) { release(in); });
    }

    std::vector<input> inputs_;
    const value_transfer transfer_;
    std::atomic<std::size_t> pending_; // reaches zero only if no input decides early
    std::atomic<bool> is_decided_{false};
};

} // namespace

void run_after_all(std::span<outcome_reader* const> inputs, job& result) {
    (new race(result, inputs.size(), nullptr))->begin(inputs);
}

void settle_with_any(std::span<outcome_reader* const> inputs, job& result, value_transfer transfer) {
    (new race(result, inputs.size(), transfer))->begin(inputs);
}

} // namespace sluice::detail
