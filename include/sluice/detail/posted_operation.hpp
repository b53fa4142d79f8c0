#pragma once

#include <sluice/detail/config.hpp>

namespace sluice::detail {

// Something of Sluice's that is handed to an executor, and must learn what became of it: each hand_over() ends in one
// call of run() or of drop().
class SLUICE_DECL posted_operation {
public:
    // The function object that the executor gets.
    class function {
    public:
        explicit function(posted_operation& op) noexcept : op_(&op) {}
        function(function&& other) noexcept : op_(std::exchange(other.op_, nullptr)) {}

        ~function() {
            if (op_ && !op_->comes_back())
                op_->drop();
        }

        void operator()() { std::exchange(op_, nullptr)->run(); }

    private:
        posted_operation* op_;
    };

    // Calls `post(function)`. Whoever calls this has nobody to throw to, so if the executor throws, the operation stays
    // with this thread, which tries again for a while. Only what run() throws, if it is called inline, gets out.
    template <class Post>
    void hand_over(const Post& post) {
        hand_over([](const void* p, posted_operation& op) { (*static_cast<const Post*>(p))(function(op)); }, &post);
    }

protected:
    ~posted_operation() = default;

    virtual void run() = 0;
    // The executor has destroyed the function uncalled, or would not take it.
    virtual void drop() noexcept = 0;

private:
    void hand_over(void (*post)(const void*, posted_operation&), const void* context);
    // Whether the function is being destroyed because the executor threw.
    bool comes_back() const noexcept;
};

} // namespace sluice::detail
