"""Plumbing that every layer uses: SQL, files, hashes, progress and parallel work."""
