"""Fused Swish and Hesitation kernels. PyTorch users import `lull.torch`."""
