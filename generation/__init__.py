"""Methods and scorers: prompts and images in and out, with no Django and no Celery."""
