"""Making a labelled dataset by pasting transparent sprites on backgrounds."""
