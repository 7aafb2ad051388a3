"""Find the directions of a latent space, and restate summaries and rows along them."""
