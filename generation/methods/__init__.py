"""One file for each method. They share the loop in generation.denoising."""
