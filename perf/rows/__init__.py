"""One module for each row of docs/performance.md: its inputs, its peers and their agreement."""
