"""What is not supported says so."""

import lull.torch as lt
import pytest
import torch


def test_a_saved_tensor_that_has_changed():
    x = torch.randn(3, requires_grad=True) * 1
    y = lt.Swish()(x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


X = torch.zeros(2, 4, 3)
ONES = torch.ones


@pytest.mark.parametrize(
    ("bad_call", "message"),
    [
        (lambda: lt.Swish(ONES(3), dim=1)(X), r"broadcasts to \[2, 4, 3\], got \[3, 1\]"),
        (lambda: lt.Swish(ONES(3), dim=5)(X), "dim: expected -3 to 2"),
        (lambda: lt.Swish(ONES(3).long())(X), "got int64"),
        (lambda: lt.Swish()(X.long()), "bfloat16 or float16 tensor, got int64"),
        (lambda: lt.Activation("snake", c=1.0), "c: snake has no such parameter; it has a, b"),
        (lambda: lt.Activation("sigmoid", beta=1.0), "beta: sigmoid has no such parameter"),
        (lambda: lt.Activation("snake_then_snake", a=1.0), "it has first_a, first_b, second_a"),
        (lambda: lt.Swish("1"), "beta: expected a number or a tensor"),
        (lambda: lt.Hesitation(phase="randm"), "phase: expected a number"),
        (lambda: lt.Hesitation(phase=ONES(3, requires_grad=True)), "needs no gradient"),
        (lambda: lt.Activation("nothing")(X), "no kernel activate.forward.nothing"),
        (lambda: lt.linear(X, ONES(5, 4)), "weight: expected .* with in = 3"),
        (lambda: lt.linear(X, ONES(2, 2, 3)), r"a weight \[out, in\]"),
        (lambda: lt.linear(X, ONES(4, 3), ONES(2, 2)), r"bias: expected the shape \[4\]"),
        (lambda: lt.linear(X, ONES(4, 3, device="meta")), "expected all tensors on cpu"),
        (lambda: lt.linear(X, ONES(4, 3), act=lt.Swish(ONES(4, 1))), "one for each of the"),
        (lambda: lt.linear(X, ONES(4, 3), act=torch.nn.ReLU()), "act: expected one of"),
        (lambda: lt.layer_norm(X, (4,)), "normalized_shape: expected"),
        (lambda: lt.layer_norm(X, (4, 3), ONES(3, 4)), r"weight: expected the shape \[4, 3\]"),
        (lambda: lt.group_norm(X, 3), "groups: expected a divisor"),
        (lambda: lt.group_norm(X, 2, act=lt.Swish(ONES(3))), "each of 4 channels"),
        (lambda: lt.batch_norm(X, None, None), "running_mean: expected a tensor"),
        (lambda: lt.batch_norm(X, ONES(1), ONES(1), training=True), "running_mean"),
        (lambda: lt.batch_norm(ONES(1, 3), None, None, training=True), "more than 1 value"),
        (lambda: lt.fuse(lambda x: x), "expected a torch.nn.Module"),
    ],
)
def test_a_bad_call_names_its_cause(bad_call, message):
    with pytest.raises((ValueError, TypeError, IndexError, RuntimeError), match=message):
        bad_call()
