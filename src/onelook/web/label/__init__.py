"""`onelook label`: the server behind the labelling page."""
