"""Hugging Face's libraries, and sentencepiece for their tokenizers."""
