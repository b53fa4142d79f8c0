// The headers that no mutation touches. Parsing them would be most of each mutant's build.

// First, since it hides some standard names from what follows.
#include <sluice/detail/sync.hpp>

#include <sluice/detail/interruptible_wait.hpp>
#include <sluice/error.hpp>
#include <sluice/queue.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <algorithm>
#include <array>
#include <forward_list>
#include <list>
#include <map>
#include <numeric>
#include <optional>
#include <span>
#include <vector>
