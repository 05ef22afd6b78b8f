"""What the checks need to know of the process. The patch that starts them fills it in."""

keep_cases = False  # for the reproducers that go with a report file
fills_fakes = False  # fake-weights is on, so a fake tensor may have real values
weights_in_files = False  # lowmem or fake-weights is on, so a copy of a weight belongs in a file too
