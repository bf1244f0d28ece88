"""A weight that lies in the kernels' order, and behaves like the plain one that it replaced."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from .library import DTYPES, OPERATORS
from .torch_state import is_transforming

_aten, _lull = torch.ops.aten, torch.ops.lull
_F_LINEAR = torch._C._nn.linear  # F.linear itself may have been patched
_LINEAR, _GATED_LINEAR = OPERATORS["linear"], OPERATORS["gated_linear"]

# How many weights follow x among each product's arguments.
_WEIGHT_COUNTS = {
    getattr(_lull, op + phase).default: count
    for op, count in (("linear", 1), ("gated_linear", 2))
    for phase in ("", "_training", "_backward")
}
_ALIASES = _aten.detach.default, _aten.alias.default

# These hand out the memory itself, or do not go through the dispatcher.
_NEED_MEMORY = {
    *(Tensor.data_ptr, Tensor.untyped_storage, Tensor.storage, Tensor.is_shared),
    *(Tensor.numpy, Tensor.__array__, Tensor.__dlpack__, Tensor.share_memory_),
}
_NEED_VALUES = {Tensor.tolist, Tensor.__repr__}

_NO_MEMORY = "lull: this reads a packed weight's memory directly; call unfuse(model) first"
_unpacking = threading.Lock()


class PackedWeight(Tensor):
    """Products read it as it lies, and other reads unpack a copy.

    A write, a view or a pointer could change the values behind the packed order's back. So those
    turn the weight back into a plain one first, which it then stays.
    """

    _shared: list[Tensor]  # holds `stored`, for this tensor and its detached aliases

    @staticmethod
    def __new__(cls: Any, shared: list[Tensor], dtype: torch.dtype) -> Any:
        stored = shared[0]
        weight = Tensor._make_wrapper_subclass(cls, stored.shape, dtype=dtype, device=stored.device)
        # C++ code that goes straight for the memory, as to_dlpack does, would find a null pointer.
        with torch._C.DisableTorchFunctionSubclass():
            torch._C._set_storage_data_ptr_access_error_msg(
                weight.untyped_storage()._cdata, _NO_MEMORY
            )
        weight._shared = shared
        return weight

    def __init__(self, shared: list[Tensor], dtype: torch.dtype) -> None:
        self._dtype = dtype  # asking a subclass for `dtype` costs microseconds

    @property
    def stored(self) -> Tensor:
        """The handle that the operators take, which is a tensor of bytes, or the plain weight."""
        return self._shared[0]

    def read(self) -> Tensor:
        stored = self.stored
        return _lull.unpack_weight(stored, self._dtype) if stored.dtype is torch.uint8 else stored

    def unpack(self) -> Tensor:
        with _unpacking, torch.inference_mode(False):
            self._shared[0] = self.read()
        return self.stored

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is _F_LINEAR and len(args) > 1 and "out" not in (kwargs or ()):
            bias = args[2] if len(args) > 2 else (kwargs or {}).get("bias")
            if _is_product(args[0], args[1], bias):
                func, args, kwargs = _LINEAR, (*args[:2], bias, "identity", "", [], []), None
        if (func is _LINEAR or func is _GATED_LINEAR) and not (kwargs or _is_watched()):
            handles = _handles(args[1 : 2 + (func is _GATED_LINEAR)])
            if handles:  # a short cut past __torch_dispatch__
                return func(args[0], *handles, *args[1 + len(handles) :])
        with torch._C.DisableTorchFunctionSubclass():
            if func is Tensor.untyped_storage and torch.compiler.is_compiling():
                pass  # the compiler only asks which tensors are aliases
            elif func in _NEED_MEMORY or func in _NEED_VALUES:
                weight = args[0]
                plain = weight.unpack() if func in _NEED_MEMORY else weight.read()
                args = plain.detach().requires_grad_(weight.requires_grad), *args[1:]
            elif func == Tensor.data.__get__ and not torch.compiler.is_compiling():
                return args[0].unpack().data
            elif func == Tensor.data.__set__:
                return _set_data(*args)
            return func(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _ALIASES:
            return PackedWeight(args[0]._shared, args[0]._dtype)
        if count := _WEIGHT_COUNTS.get(func):
            is_learning = func._opname.endswith("backward") and any(args[-1][1 : 1 + count])
            if not is_learning and (handles := _handles(args[1 : 1 + count])):
                args = args[0], *handles, *args[1 + count :]
        names = (argument.name for argument in func._schema.arguments)
        given = dict(zip(names, args, strict=False)) | kwargs
        for argument in func._schema.arguments:
            if argument.alias_info is not None:  # it is written or viewed
                tree_map_only(cls, _open_up(func), given.get(argument.name))
        args, kwargs = tree_map_only(cls, cls.read, (args, kwargs))
        return func(*args, **kwargs)

    def __tensor_flatten__(self) -> tuple[list[str], torch.dtype]:
        return ["stored"], self._dtype

    @staticmethod
    def __tensor_unflatten__(inner: dict[str, Tensor], dtype: torch.dtype, *_: Any) -> Any:
        return PackedWeight([inner["stored"]], dtype)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A state dict's entry is saved as a plain tensor, which loads without Lull."""
        if isinstance(self, nn.Parameter):
            return _restore, (self.read(), self.requires_grad, is_packed(self))
        return self.read().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        # A packed weight is never written, so the two can share it.
        stored = self.stored
        twin = PackedWeight([stored], self._dtype) if is_packed(self) else stored.clone()
        if isinstance(self, nn.Parameter):
            twin = nn.Parameter(twin, self.requires_grad)
        return twin


def is_packed(weight: Tensor) -> bool:
    return isinstance(weight, PackedWeight) and weight.stored.dtype is torch.uint8


def packed_parameter(weight: Tensor, requires_grad: bool) -> nn.Parameter:
    handle = _lull.pack_weight(weight.detach())
    return nn.Parameter(PackedWeight([handle], weight.dtype), requires_grad)


def swap_in(weight: Tensor, new: Tensor) -> bool:
    """Keeps the object, which an optimizer or another layer may hold, and its attributes."""
    if weight._use_count() > 1:
        return False
    new.grad = weight.grad
    own = "_shared", "_dtype", "_is_param"
    vars(new).update({key: value for key, value in vars(weight).items() if key not in own})
    try:
        torch.utils.swap_tensors(weight, new)
    except RuntimeError:
        return False
    return True


def _restore(weight: Tensor, requires_grad: bool, was_packed: bool) -> nn.Parameter:
    if was_packed and weight.is_cpu:
        return packed_parameter(weight, requires_grad)
    return nn.Parameter(weight, requires_grad)


def _is_product(x: Any, weight: Any, bias: Any) -> bool:
    """Whether Lull's `linear` would do just what F.linear does with these."""
    if type(weight) is not PackedWeight or isinstance(x, PackedWeight) or is_transforming():
        return False
    outputs, inputs = weight._shared[0].shape
    if bias is not None and not (bias.shape == (outputs,) and bias.dtype is weight._dtype):
        return False
    if not x.is_cpu or x.layout is not torch.strided or x.is_nested or x.shape[-1:] != (inputs,):
        return False
    return x.dtype is weight._dtype or (x.dtype in DTYPES and torch.is_autocast_enabled("cpu"))


def _handles(weights: Sequence[Tensor]) -> list[Tensor]:
    """None at all if only some are packed, since a call's weights have one layout."""
    stored = [w._shared[0] if type(w) is PackedWeight else w for w in weights]
    return stored if stored[0].dtype is stored[-1].dtype else []


def _is_watched() -> bool:
    """Whether autograd or autocast has to see a product's weights."""
    return bool(torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))


def _open_up(func: Any) -> Callable[[PackedWeight], object]:
    if torch.Tag.inplace_view in func.tags and func is not _aten.detach_.default:
        raise RuntimeError(f"lull: {func} would reshape a packed weight; call unfuse(model) first")
    # While a compiler traces, a view is only read: the compiler turns writes into one at the end.
    is_traced = torch.compiler.is_compiling() and not func._schema.is_mutable
    return id if is_traced else PackedWeight.unpack


def _set_data(weight: Tensor, values: Tensor) -> None:
    """`weight.data = values`, which is also how a module changes its type or device."""
    values = values.unpack() if isinstance(values, PackedWeight) else values
    if not isinstance(weight, PackedWeight):
        weight.data = values
        return
    plain = torch.empty(weight.shape, dtype=weight.dtype, device="cpu")
    looks = [(t.shape, t.stride(), t.dtype, t.device) for t in (plain, values)]
    if isinstance(weight, nn.Parameter):
        plain = nn.Parameter(plain, weight.requires_grad)
    if swap_in(weight, plain):
        weight.data = values
    elif looks[0] == looks[1]:
        weight._shared = [values.detach()]
    else:
        raise RuntimeError("lull: a view or a recorded graph holds this packed weight's old form")
