"""The jobs behind the console's buttons. Their results are what console.views.tasks shows or follows."""
