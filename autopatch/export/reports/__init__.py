"""Tell the user what the checks found: in the terminal, and as SARIF or HTML with a reproducer for each mismatch."""
