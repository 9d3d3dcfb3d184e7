#include "kernel/ir/scan.h"

namespace hone {
namespace {

/// The lanes of the widest vector of f32 on a CPU. The work for each element grows with this.
constexpr i64 scan_block = 16;

Expr or_identity(Reducer reducer, std::vector<Condition> conditions, const Expr& value) {
  return make_guarded(std::move(conditions), value, identity_of(reducer, value->type));
}

std::vector<Index> with_after(std::vector<Index> items, int position, const Index& item) {
  items.insert(items.begin() + position + 1, item);
  return items;
}

}  // namespace

ElementAt scan(const AddTensor& add, Reducer reducer, const Lengths& shape, int axis, const ElementAt& term) {
  using Indices = std::vector<Index>;
  const Index& length = shape[axis];
  if (extent_of(length) <= scan_block) {
    return add(reducer, shape, {length}, [&](Indices at, const Indices& over) {
      const Condition is_before{at[axis] - over[0]};
      at[axis] = over[0];
      return or_identity(reducer, {is_before}, term(at));
    });
  }
  Lengths blocks = shape;
  blocks[axis] = steps_in(length, scan_block);
  const ElementAt within =
      add(reducer, with_after(blocks, axis, scan_block), {scan_block}, [&](Indices at, const Indices& over) {
        const Condition is_before{at[axis + 1] - over[0]};
        at[axis] = at[axis] * scan_block + over[0];
        at.erase(at.begin() + axis + 1);
        return or_identity(reducer, {is_before, {length - 1 - at[axis]}}, term(at));
      });
  const ElementAt scanned = scan(add, reducer, blocks, axis,
                                 [&](const Indices& at) { return within(with_after(at, axis, scan_block - 1)); });
  const ElementAt before = add(Reducer::none, blocks, {}, [&](Indices at, const Indices&) {
    at[axis] = at[axis] - 1;
    return or_identity(reducer, {{at[axis]}}, scanned(at));
  });
  return [=](Indices at) {
    const Index offset = at[axis] % scan_block;
    at[axis] = at[axis] / scan_block;
    return make_op(combiner_of(reducer), {before(at), within(with_after(at, axis, offset))});
  };
}

}  // namespace hone
