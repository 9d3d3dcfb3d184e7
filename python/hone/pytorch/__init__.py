"""Runs PyTorch's graphs on Hone's libraries. Only this package imports PyTorch.

A graph of ATen operators comes from `torch.compile` (backend.py) or from `torch.export` (modules.py). It is cut
into parts that Hone can take (graphs.py, partition.py), and each part becomes an ONNX model (translation.py). The
daemon makes a library of that with the weights of the moment (part.py, tuning.py, weights.py).
"""
