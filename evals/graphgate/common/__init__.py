"""What every layer may use: files, git, secrets, drawn images and the like."""
