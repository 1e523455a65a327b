"""The study file, a study's settings and the installation's. Nothing here uses the database."""
