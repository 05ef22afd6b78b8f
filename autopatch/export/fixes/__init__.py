"""Corrections of the ONNX exporter: its translations of operators, and its optimizer's rewrite rules."""
