"""Record where the values of fake tensors would come from, and compute them when they are needed."""
