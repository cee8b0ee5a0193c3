needs_cuda: true
