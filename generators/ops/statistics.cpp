#include "ops/statistics.h"

#include "math/exp.h"

namespace lull::generators {
namespace {

Expr wide(const Expr& value) { return Halide::cast<double>(value); }
Expr rounded(const Expr& value) { return Halide::cast<float>(value); }

}  // namespace

Statistics::Statistics(const KernelKey& key)
    : output{.stage = Func("output"), .slots = {}},
      op_(key.op),
      group_size_(has_images(op_) ? operands.integer(Integer::group_size) : 1) {
  blocks = RDom(0, operands.buffer(Slot::sums + 1, 3).extent(1), "blocks");
  members = RDom(0, group_size_, "members");
  first_member_ = each_member_ = group;
  if (has_images(op_)) {
    const Expr group_step = operands.integer(Integer::group_step);
    first_member_ = group * max(group_step, 1);
    each_member_ = first_member_ + members * max(operands.integer(Integer::member_step), 1);
    is_one_to_one = group_size_ == 1 && group_step == 1;
  }
  if (key.pass == Pass::corrections) {
    finish_corrections();
  } else if (op_ == Op::softmax) {
    finish_softmax();
  } else {
    finish_norm();
  }
}

Expr Statistics::partial(int which, const Expr& at, const Expr& block) {
  return operands.buffer(Slot::sums + which, 3).load_or({at, block, set}, 0);
}

Func Statistics::add_up(std::vector<Func>& stages, const Var& index,
                        const std::vector<Expr>& terms) {
  Func total("total");
  total(index, set) = Halide::Tuple(std::vector(terms.size(), wide(0)));
  total(index, set) += Halide::Tuple(terms);
  return stages.emplace_back(total);
}

std::vector<Expr> Statistics::moved_to(const Expr& pivot, const Moments& moments) {
  const Expr shift = wide(moments.pivot) - wide(pivot);
  const Expr first = wide(moments.first) + wide(moments.count) * shift;
  return {first, wide(moments.second) + shift * (wide(moments.first) + first)};
}

/// Each sum is moved to the first block's pivot.
Statistics::Moments Statistics::group_moments() {
  const Expr terms = operands.integer(Integer::terms);
  if (op_ == Op::rms_norm) {
    return {terms, 0.0F, wide(0),
            add_up(over_blocks, member, {wide(partial(2, member, blocks))})(group, set)};
  }
  const Expr length = operands.integer(Integer::length);
  const Expr block = operands.integer(Integer::block);
  const Expr count = min(block, length - blocks % ((length - 1) / block + 1) * block);
  const Func of_member = add_up(
      over_blocks, member,
      moved_to(partial(0, member, 0), {count, partial(0, member, blocks),
                                       partial(1, member, blocks), partial(2, member, blocks)}));
  const auto moments_of = [&](const Expr& at) {
    return Moments{terms, partial(0, at, 0), of_member(at, set)[0], of_member(at, set)[1]};
  };
  if (!has_images(op_)) return moments_of(group);

  // The pivot rides along, so that the last stage loads nothing with a stride.
  const Expr pivot = partial(0, first_member_, 0);
  std::vector<Expr> sums = moved_to(pivot, moments_of(each_member_));
  sums.push_back(select(members == 0, wide(pivot), wide(0)));
  const Func of_group = add_up(over_members, group, sums);
  return {terms * group_size_, of_group(group, set)[2], of_group(group, set)[0],
          of_group(group, set)[1]};
}

void Statistics::finish_norm() {
  const auto [terms, pivot, first, second] = group_moments();
  const Expr count = wide(terms);
  const Expr shift = first / count;
  const Expr mean = wide(pivot) + shift;
  const Expr variance = second / count - shift * shift;
  // Squares that overflowed would give a scale of 0, and beyond f32's range x − mean may overflow
  // too. Both become NaN. A running variance comes as a single term, and may be infinite.
  const Expr spread = variance + wide(operands.real(Real::eps));
  Expr overflow = rounded(spread) * 0.0F;
  if (op_ == Op::batch_norm) overflow = select(terms > 1, overflow, 0.0F);
  const Expr scale = wide(1) / sqrt(spread) + wide(overflow);
  if (op_ == Op::rms_norm) {
    output.stage(group, set) = rounded(scale);
    output.slots = {Slot::scale};
    return;
  }

  Expr center = rounded(mean);
  const Expr offset = rounded((wide(center) - mean) * scale);
  if (op_ == Op::batch_norm) {
    const auto update = [&](int which, const Expr& measured, const Expr& momentum) {
      // also_store cannot share its element with a load, so the old value comes by another slot.
      const Operand& running = operands.buffer(Slot::running + which, 2);
      const Expr before = wide(operands.buffer(Slot::x + which, 2).load_or({group, set}, 0));
      center = running.also_store(
          {group, set}, rounded(before * (wide(1) - momentum) + measured * momentum), center);
    };
    const Expr momentum = wide(operands.real(Real::momentum));
    update(0, mean, momentum);
    // One value says nothing about the variance.
    update(1, variance * (count / wide(max(terms - 1, 1))), select(terms > 1, momentum, wide(0)));
  }
  output.stage(group, set) = {center, rounded(scale), offset};
  output.slots = {Slot::center, Slot::scale, Slot::offset};
}

void Statistics::finish_softmax() {
  Func most("most");
  most(member, set) = partial(0, member, 0);
  const Expr pivot = partial(0, member, blocks);
  most(member, set) = select(pivot > most(member, set), pivot, most(member, set));
  over_blocks.push_back(most);
  const Func total =
      add_up(over_blocks, member,
             {wide(partial(1, member, blocks)) * wide(decay(most(member, set) - pivot))});
  output.stage(group, set) = {most(group, set), rounded(wide(1) / total(group, set))};
  output.slots = {Slot::center, Slot::scale};
}

void Statistics::finish_corrections() {
  std::vector<Expr> terms;
  for (int which = subtracts_mean(op_) ? 0 : 1; which < 2; ++which) {
    terms.push_back(wide(partial(which, member, blocks)));
    output.slots.push_back(Slot::correction + which);
  }
  const Func of_member = add_up(over_blocks, member, terms);

  // A channel's sums are of dz, which still lacks the factor that makes it u.
  std::vector<Expr> sums = values_of(of_member(each_member_, set));
  if (has_images(op_)) {
    const Expr factor = operands.buffer(Slot::scale, 2)(group, set) *
                        operands.buffer(Slot::weight, 1).load_or({each_member_}, 1);
    sums = values_of(
        add_up(over_members, group, {sums[0] * wide(factor), sums[1] * wide(factor)})(group, set));
  }

  const Expr count = op_ == Op::softmax ? 1 : operands.integer(Integer::terms) * group_size_;
  for (Expr& sum : sums) sum = rounded(sum / wide(count));
  output.stage(group, set) = Halide::Tuple(sums);
}

Spread::Spread() : output{.stage = Func("output"), .slots = {Slot::y}} {
  output.stage(member, group, set) = operands.buffer(Slot::x, 2)(group, set);
}

}  // namespace lull::generators
