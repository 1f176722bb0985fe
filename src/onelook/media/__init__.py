"""Reading, resizing and drawing on pictures."""
