// The headers that no mutation touches. Parsing them would be most of each mutant's build.

#include <sluice/detail/interruptible_wait.hpp>
#include <sluice/detail/sync.hpp>
#include <sluice/queue.hpp>
#include <sluice/task.hpp>

#include <boost/intrusive/list.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <algorithm>
#include <array>
#include <list>
#include <optional>
#include <span>
