"""PyTorch forms of slow Triton kernels. Every file here is read; see shortcut_table.py."""
