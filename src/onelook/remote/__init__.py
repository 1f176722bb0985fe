"""Training on another computer, over one SSH connection."""
