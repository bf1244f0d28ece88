"""The peers that run in Python: PyTorch eager, torch.compile and ONNX Runtime."""
