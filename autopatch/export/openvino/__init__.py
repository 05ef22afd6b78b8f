"""Convert models with narrow float weights to OpenVINO, mend attention, and check the result."""
