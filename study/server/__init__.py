"""The web server, what holds for all of its requests, and the doctor that checks an installation."""
