"""Shows SGLang a GPU whose tensors are the CPU's, so that it takes its CUDA branches.

This file must not import torch.
"""
