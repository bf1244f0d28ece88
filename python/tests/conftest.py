import pytest
import torch
from lull.torch.library import DEVICES


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not ("cuda" in DEVICES and torch.cuda.is_available()):
        pytest.skip("needs a GPU, and a package built for it")
    return request.param
