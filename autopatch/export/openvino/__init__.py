"""Convert models with narrow weights (float16, bfloat16 or float8) to OpenVINO, mend attention, and check the result."""
