"""From measured rows to the tables and the chart of docs/performance.md."""
