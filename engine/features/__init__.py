"""What a person sees of a sample, and what the model sees."""
