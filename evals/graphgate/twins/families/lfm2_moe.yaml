like: lfm2
