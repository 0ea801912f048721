"""What outlives a process: artifacts, the registry of versions, the job queue, uploads and the token."""
