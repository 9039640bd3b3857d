"""Records, progress, memory and child processes, which every other part builds on."""
