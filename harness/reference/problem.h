// A Call with random operands, ready to run and to check against the float64 reference.
#pragma once

#include <functional>
#include <map>

#include "lull/lull.h"
#include "reference/array.h"
#include "reference/reference.h"

namespace lull::harness {

using Arrays = std::map<std::string, Array>;

class Problem {
 public:
  /// `given` are inputs to share with another problem.
  static std::unique_ptr<Problem> make(const Call& call, const Arrays& given = {});

  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;
  virtual ~Problem() = default;

  /// The one-off work before a run, such as packing. Call it again after changing an input.
  Status prepare(Context& context);

  /// The call to the library and nothing else, so that it can be timed.
  Status run(Context& context) { return run_(context); }

  /// Prepares, runs, and fetches the operands back from a GPU.
  Status run_once(Context& context);

  /// Poisons the outputs, prepares, runs and checks. Returns what is wrong, if anything.
  std::optional<std::string> verify(Context& context, double effort = INFINITY);

  /// Every output element must be written. Each output is compared with the reference in as many
  /// places as `effort` allows, where an activation counts as 30 and a multiply-add as 1.
  [[nodiscard]] std::optional<std::string> check(double effort = INFINITY) const;

  /// What the reference gives for one element of an output.
  [[nodiscard]] Approx expected(const std::string& name, std::int64_t index) const {
    return expected_.at(name).at(index);
  }

  /// Drops what the reference has cached. Preparing does so too.
  virtual void forget() {}

  Array& operator[](const std::string& name) {
    return inputs.contains(name) ? inputs.at(name) : outputs.at(name);
  }

  const Call call;
  const Reference& reference;
  Arrays inputs, outputs;

 protected:
  static constexpr double kActivationCost = 30;
  using Expectation = std::function<Approx(std::int64_t index)>;

  Problem(const Call& description, Arrays given);
  virtual Status pack(Context& /*context*/) { return {}; }

  /// Where an element comes in the order that random phases are drawn in.
  [[nodiscard]] virtual std::int64_t position(std::int64_t index) const { return index; }

  /// How an operand lies in memory. The default is the call's own type and padding.
  struct Storage {
    DType dtype;
    int row_padding;
  };
  static constexpr Storage kVector{DType::f32, 0};

  Array& add_input(const std::string& name, std::vector<std::int64_t> shape, double low,
                   double high, std::optional<Storage> storage = {});
  Tensor add_output(const std::string& name, std::vector<std::int64_t> shape, double cost,
                    Expectation expectation, std::optional<Storage> storage = {});

  /// As add_output, unless the call leaves this gradient out.
  Tensor add_gradient(const std::string& name, std::vector<std::int64_t> shape, double cost,
                      Expectation expectation, std::optional<Storage> storage = {});

  /// Makes the activation's parameters for an input of `shape`, and their gradients if wanted.
  /// `input` gives the activation's input at an element, and `upstream` the gradient of its result.
  void add_parameters(const std::vector<std::int64_t>& shape, Expectation input,
                      Expectation upstream);

  /// The activation at an element of its input.
  [[nodiscard]] Point point(std::int64_t index) const;

  /// Makes `operation` on these operands the call.
  template <class In, class Out>
  void bind(Status (*operation)(Context&, const In&, const ActivationView&, const Out&),
            const In& in, const Out& out) {
    run_ = [=, this](Context& context) { return operation(context, in, activation_, out); };
  }

  ActivationView activation_;
  std::function<Status(Context&)> run_;

 private:
  struct ParameterPlace {
    const Array* values = nullptr;  // null for a constant
    std::int64_t inner = 1;         // consecutive elements that share a value
    Parameter argument;
  };
  struct Expected {
    double cost;
    Expectation at;
  };

  Array& add(Arrays& arrays, const std::string& name, std::vector<std::int64_t> shape,
             Storage storage);

  [[nodiscard]] std::optional<std::string> check_output(const std::string& name,
                                                        double effort) const;

  std::array<ParameterPlace, ActivationView::kMaxParameters> parameters_;
  Expectation activation_input_;
  std::map<std::string, Expected> expected_;
  unsigned gradients_ = 0;
  int operands_ = 0;
};

inline void succeed(const Status& status) {
  if (!status) throw std::runtime_error(status.message());
}

/// The call's problem, or one for each operation that it fuses, in the order that they run.
std::vector<std::unique_ptr<Problem>> make_steps(const Call& call, bool is_unfused);

/// Changes with any bit of the arrays.
std::size_t digest(const Arrays& arrays);

std::unique_ptr<Problem> make_elementwise_problem(const Call& call, const Arrays& given);
std::unique_ptr<Problem> make_linear_problem(const Call& call, const Arrays& given);
std::unique_ptr<Problem> make_norm_problem(const Call& call, const Arrays& given);

}  // namespace lull::harness
