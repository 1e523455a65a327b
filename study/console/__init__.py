"""The researcher's console at /console/. Its views check access, call actions, and leave slow work to jobs."""
