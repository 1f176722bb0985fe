"""Networks, their losses and their export. Needs torch."""
