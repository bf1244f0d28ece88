#include "norm/steps.h"

#include "math/exp.h"

namespace lull::generators {
namespace {

Expr wide(const Expr& value) { return Halide::cast<double>(value); }
Expr rounded(const Expr& value) { return Halide::cast<float>(value); }

}  // namespace

Statistics::Statistics(Operands& operands, const detail::NormStepKey& key)
    : operands_(operands), op_(key.op) {
  if (key.step == detail::NormStep::corrections) {
    const auto& args = operands.bind<detail::CorrectionsArguments>();
    group_by(args.grouping);
    finish_corrections(args);
    return;
  }
  const auto& args = operands.bind<detail::StatisticsArguments>();
  group_by(args.grouping);
  op_ == Op::softmax ? finish_softmax(args) : finish_norm(args);
}

void Statistics::group_by(const detail::Grouping& grouping) {
  group_size_ = has_images(op_) ? operands_.scalar(grouping.group_size) : 1;
  blocks = RDom(0, operands_.scalar(grouping.block_count), "blocks");
  members = RDom(0, group_size_, "members");
  first_member_ = each_member_ = group;
  if (!has_images(op_)) return;
  const Expr group_step = operands_.scalar(grouping.group_step);
  first_member_ = group * max(group_step, 1);
  each_member_ = first_member_ + members * max(operands_.scalar(grouping.member_step), 1);
  is_one_to_one = group_size_ == 1 && group_step == 1;
}

Expr Statistics::partial(const Buffer<3>& sums, const Expr& at, const Expr& block) {
  return operands_.buffer(sums).load_or({at, block, set}, 0.0F);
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
Statistics::Moments Statistics::group_moments(const detail::StatisticsArguments& args) {
  const auto& [pivots, firsts, seconds] = args.moments;
  const Expr terms = operands_.scalar(args.grouping.member_terms);
  if (op_ == Op::rms_norm) {
    return {terms, 0.0F, wide(0),
            add_up(over_blocks, member, {wide(partial(seconds, member, blocks))})(group, set)};
  }
  const Expr length = operands_.scalar(args.grouping.line_length);
  const Expr block = operands_.scalar(args.grouping.block_length);
  const Expr count = min(block, length - blocks % ((length - 1) / block + 1) * block);
  const Func of_member =
      add_up(over_blocks, member,
             moved_to(partial(pivots, member, 0),
                      {count, partial(pivots, member, blocks), partial(firsts, member, blocks),
                       partial(seconds, member, blocks)}));
  const auto moments_of = [&](const Expr& at) {
    return Moments{terms, partial(pivots, at, 0), of_member(at, set)[0], of_member(at, set)[1]};
  };
  if (!has_images(op_)) return moments_of(group);

  // The pivot rides along, so that the last stage loads nothing with a stride.
  const Expr pivot = partial(pivots, first_member_, 0);
  std::vector<Expr> sums = moved_to(pivot, moments_of(each_member_));
  sums.push_back(select(members == 0, wide(pivot), wide(0)));
  const Func of_group = add_up(over_members, group, sums);
  return {terms * group_size_, of_group(group, set)[2], of_group(group, set)[0],
          of_group(group, set)[1]};
}

void Statistics::finish_norm(const detail::StatisticsArguments& args) {
  const auto [terms, pivot, first, second] = group_moments(args);
  const Expr count = wide(terms);
  const Expr shift = first / count;
  const Expr mean = wide(pivot) + shift;
  const Expr variance = second / count - shift * shift;
  // Squares that overflowed would give a scale of 0, and beyond f32's range x − mean may overflow
  // too. Both become NaN. A running variance comes as a single term, and may be infinite.
  const Expr with_eps = variance + wide(operands_.scalar(args.eps));
  Expr overflow = rounded(with_eps) * 0.0F;
  if (op_ == Op::batch_norm) overflow = select(terms > 1, overflow, 0.0F);
  const Expr scale = wide(1) / sqrt(with_eps) + wide(overflow);
  if (op_ == Op::rms_norm) {
    output.stage(group, set) = rounded(scale);
    output.fields = {&args.scale};
    return;
  }

  Expr center = rounded(mean);
  const Expr offset = rounded((wide(center) - mean) * scale);
  if (op_ == Op::batch_norm) {
    const auto update = [&](const Buffer<2>& old, const Buffer<2>& fresh, const Expr& measured,
                            const Expr& momentum) {
      const Expr before = wide(operands_.buffer(old).load_or({group, set}, 0.0F));
      center = operands_.buffer(fresh).also_store(
          {group, set}, rounded(before * (wide(1) - momentum) + measured * momentum), center);
    };
    const Expr momentum = wide(operands_.scalar(args.momentum));
    update(args.running_mean, args.new_running_mean, mean, momentum);
    // One value says nothing about the variance.
    update(args.running_var, args.new_running_var, variance * (count / wide(max(terms - 1, 1))),
           select(terms > 1, momentum, wide(0)));
  }
  output.stage(group, set) = {center, rounded(scale), offset};
  output.fields = {&args.center, &args.scale, &args.offset};
}

void Statistics::finish_softmax(const detail::StatisticsArguments& args) {
  const auto& [pivots, firsts, seconds] = args.moments;
  Func most("most");
  most(member, set) = partial(pivots, member, 0);
  const Expr pivot = partial(pivots, member, blocks);
  most(member, set) = select(pivot > most(member, set), pivot, most(member, set));
  over_blocks.push_back(most);
  const Func total =
      add_up(over_blocks, member,
             {wide(partial(firsts, member, blocks)) * wide(decay(most(member, set) - pivot))});
  output.stage(group, set) = {most(group, set), rounded(wide(1) / total(group, set))};
  output.fields = {&args.center, &args.scale};
}

void Statistics::finish_corrections(const detail::CorrectionsArguments& args) {
  std::vector<Expr> terms;
  const auto add = [&](const Buffer<3>& sums, const Buffer<2>& correction) {
    terms.push_back(wide(partial(sums, member, blocks)));
    output.fields.push_back(&correction);
  };
  if (subtracts_mean(op_)) add(args.projections.constant_sums, args.constant);
  add(args.projections.linear_sums, args.linear);
  const Func of_member = add_up(over_blocks, member, terms);

  // A channel's sums are of dz, which still lacks the factor that makes it u.
  std::vector<Expr> sums = values_of(of_member(each_member_, set));
  if (has_images(op_)) {
    const Expr factor = operands_.buffer(args.scale)(group, set) *
                        operands_.buffer(args.weight).load_or({each_member_}, 1.0F);
    sums = values_of(
        add_up(over_members, group, {sums[0] * wide(factor), sums[1] * wide(factor)})(group, set));
  }

  const Expr count =
      op_ == Op::softmax ? 1 : operands_.scalar(args.grouping.member_terms) * group_size_;
  for (Expr& sum : sums) sum = rounded(sum / wide(count));
  output.stage(group, set) = Halide::Tuple(sums);
}

Spread::Spread(Operands& operands) {
  const auto& args = operands.bind<detail::SpreadArguments>();
  output.stage(member, group, set) = operands.buffer(args.per_group)(group, set);
  output.fields = {&args.per_member};
}

}  // namespace lull::generators
