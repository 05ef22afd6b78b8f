"""Checkpoints in and out of MinIO, against the fastest other clients. Usage: python -m benchmarks.transfers --help"""
