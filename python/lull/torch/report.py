"""What ran in Lull during one call of a model, what did not, and why."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from torch import nn

from .packed_weight import PackedWeight, is_packed

Model = TypeVar("Model", bound=nn.Module)


class Finding(NamedTuple):
    place: str  # within its module, or empty for all of it
    obstacle: str | None = None  # why it is not fused

    def __str__(self) -> str:
        if self.obstacle is None:
            return self.place
        return f"{self.place} runs as written, since {self.obstacle}".lstrip()


class Refusal(Finding):
    """The module must not be captured again."""


def as_written(obstacle: str) -> Finding:
    return Finding("", obstacle)


@dataclass
class Report:
    findings: dict[nn.Module, list[Finding]] = field(default_factory=dict)

    def add(self, module: nn.Module, findings: Iterable[Finding]) -> None:
        """A module that is called again adds only what is new."""
        known = self.findings.setdefault(module, [])
        known += [finding for finding in findings if finding not in known]

    def text(self, model: nn.Module) -> str:
        lines, count = [], 0
        for path, module in model.named_modules():
            for finding in self.findings.get(module, []):
                lines.append(f"  {path or 'model'} ({type(module).__name__}): {finding}")
                count += finding.obstacle is None
        packed = {name: p for name, p in model.named_parameters() if isinstance(p, PackedWeight)}
        lines += [
            f"  {name}: no longer packed, since it was written, viewed or exported"
            for name, weight in packed.items()
            if not is_packed(weight)
        ]
        title = f"Lull fused {counted(count, 'place')}."
        if still := sum(map(is_packed, packed.values())):
            title += f" It multiplies by {counted(still, 'packed weight')}."
        return "\n".join([title, *lines])


# The report that this thread's call is adding to.
current_report: ContextVar[Report | None] = ContextVar("current_report", default=None)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def check_model(model: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model: expected a torch.nn.Module, got {type(model).__name__}")
