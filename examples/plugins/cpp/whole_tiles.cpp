// Keeps to register tiles that divide their axes, which gives the smallest code:
//   cmake -B build && cmake --build build && hone tune dense.hone --plugin build/libwhole_tiles.so
#include <hone/plugin.h>

namespace {

using namespace hone::plugin;

class WholeTiles : public Postprocessor {
 public:
  std::string name() const override { return "whole tiles"; }

  std::variant<bool, Trace> apply(const Task& task, Trace trace) override {
    const std::vector<Nest> nests = task.loops({std::move(trace)}).front();
    for (const Nest& nest : nests) {
      for (int at = 0; const Axis& axis : nest.axes) {
        // A vector's tail is masked, and costs little code.
        if (at++ != nest.vector_axis && axis.extent % axis.tile != 0) return false;
      }
    }
    return true;
  }
};

}  // namespace

HONE_PLUGINS(registry) { registry.add(WholeTiles()); }
