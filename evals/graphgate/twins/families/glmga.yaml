counts_frames: true
