"""The state of the open analysis, and the background jobs that compute it. This package draws nothing."""
