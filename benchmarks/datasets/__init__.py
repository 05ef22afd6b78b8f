"""Data sets in MinIO, against other clients and a disk. Usage: python -m benchmarks.datasets --help"""
