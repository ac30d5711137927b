"""Networks, rain synthesis and the training loop."""
