"""The foundations of the engine: data records, progress reporting, memory management and child processes."""
