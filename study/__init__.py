"""The Django app, with its settings, command line and Celery tasks."""
