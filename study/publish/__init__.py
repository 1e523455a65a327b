"""What leaves an installation: reports, datasets and backups."""
