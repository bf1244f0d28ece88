"""Packs the weights of a model's Linear layers, and unpacks them again."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from .library import DTYPES
from .packed_weight import PackedWeight, is_packed, packed_parameter, swap_in
from .report import Model, check_model, counted


def pack(model: Model, *, verbose: bool = True) -> Model:
    """Says that the weights are final, and puts each Linear's into the order that is fastest.

    A packed weight takes the plain one's place, in the same Parameter object.
    """
    check_model(model)
    lines, count = [], 0
    for name, weight, shared_with in _linear_weights(model):
        reason = f"{shared_with} shares it" if shared_with else _pack(weight)
        if reason is None:
            count += 1
            torch.ops.lull.return_freed_memory()
        else:
            lines.append(f"  {name}: left as it is, since {reason}")
    if verbose:
        print("\n".join([f"Lull packed {counted(count, 'weight')}.", *lines]))
    return model


def unpack(model: nn.Module) -> None:
    for weight in model.parameters():
        if isinstance(weight, PackedWeight):
            # If something else holds it, it stays a subclass, with a plain weight inside.
            swap_in(weight, nn.Parameter(weight.unpack(), weight.requires_grad))


def _linear_weights(model: nn.Module) -> Iterator[tuple[str, Tensor, str | None]]:
    """Each weight once, with the name of any other use of it, such as a tied embedding."""
    # Attention reads its projection's weight without calling the layer.
    read_directly = {m.out_proj for m in model.modules() if isinstance(m, nn.MultiheadAttention)}
    weights: dict[Tensor, str] = {}
    others: dict[Tensor, str] = {}
    for path, module in model.named_modules():
        for key, parameter in module.named_parameters(recurse=False):
            is_weight = key == "weight" and isinstance(module, nn.Linear)
            found = weights if is_weight and module not in read_directly else others
            found.setdefault(parameter, f"{path}.{key}".lstrip("."))
    for weight, name in weights.items():
        yield name, weight, others.get(weight)


def _pack(weight: Tensor) -> str | None:
    """Returns why it did not."""
    if is_packed(weight):
        return None
    if type(weight) not in (nn.Parameter, PackedWeight):
        return f"it is a {type(weight).__name__}"
    if not weight.is_cpu or weight.dtype not in DTYPES:
        return f"it is {weight.dtype} on {weight.device}"
    if weight.ndim != 2 or weight.numel() == 0 or not weight.is_contiguous():
        return "it is no dense matrix"
    if weight.is_shared():
        return "other processes may write to it"
    if weight._backward_hooks or weight._post_accumulate_grad_hooks:
        return "it has hooks"
    values = weight.read() if isinstance(weight, PackedWeight) else weight
    with torch.inference_mode(False):
        is_replaced = swap_in(weight, packed_parameter(values, weight.requires_grad))
    return None if is_replaced else "a view or a recorded graph still holds it"
