"""Fetch the files that a program is about to open. Plans guess at them, and a window fetches what they guess."""
